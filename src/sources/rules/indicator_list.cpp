#include "sources/rules/indicator_list.h"

#include <fmt/format.h>

#include <algorithm>
#include <bitset>
#include <map>
#include <ranges>
#include <set>

#include "features/log_binomial.h"
#include "serialization/archive.h"
#include "sources/rules/rule_support.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

struct ListParameters {
  std::size_t max_item_count = 64;     // A column with more distinct items is free text.
  std::size_t indicator_radius = 100;  // In columns from the list; keeps the search linear.
  double max_mismatch_rate = 0.03;     // Among the rows with an option's rarer value.
  double min_evidence = 5;             // In nats, net of the cost of the search.
};
constexpr ListParameters kList;
constexpr std::size_t kListSampleRowCount = 2048;
using RowSet = std::bitset<kListSampleRowCount>;  // By index in the sample.

std::vector<std::string_view> split_list(std::string_view text, char separator) {
  std::vector<std::string_view> items;
  for (const auto part : std::views::split(text, separator)) {
    if (const std::string_view item = trim(std::string_view(part)); !item.empty())
      items.push_back(item);
  }
  return items;
}

// The sampled rows of each value of a two-valued column.
struct BinaryColumn {
  std::size_t column;
  std::array<ValueHash, 2> keys{};
  std::array<RowSet, 2> rows{};

  BinaryColumn(const Table& table, std::size_t index, std::span<const RowIndex> sample)
      : column(index) {
    for (std::size_t i = 0; i < sample.size(); ++i) {
      const ValueHash key = table[column].get_key(sample[i]);
      if (key == 0) continue;
      const std::size_t side = keys[0] == 0 || keys[0] == key ? 0 : 1;
      keys.at(side) = key;
      rows.at(side).set(i);
    }
  }
};

// The items of a column's sampled cells.
struct ListItems {
  std::map<std::string_view, RowSet> rows_by_item;
  RowSet observed_rows;
  RowSet multiple_item_rows;
  std::set<std::pair<std::string_view, std::string_view>> ordered_pairs;
  std::string separator;
};

// No result unless the column has lists of a few distinct items.
std::optional<ListItems> parse_lists(const Column& column, char separator,
                                     std::span<const RowIndex> sample) {
  ListItems lists;
  for (std::size_t i = 0; i < sample.size(); ++i) {
    const auto items = split_list(column.get_text(sample[i]), separator);
    if (items.size() > kList.max_item_count) return std::nullopt;
    lists.observed_rows[i] = !items.empty();
    lists.multiple_item_rows[i] = items.size() > 1;
    if (items.size() > 1) lists.separator.assign(items[0].end(), items[1].begin());
    for (auto item = items.begin(); item != items.end(); ++item) {
      lists.rows_by_item[*item].set(i);
      for (auto later = item + 1; later != items.end(); ++later)
        lists.ordered_pairs.emplace(*item, *later);
    }
    if (lists.rows_by_item.size() > kList.max_item_count) return std::nullopt;
  }
  if (lists.multiple_item_rows.none()) return std::nullopt;
  return lists;
}

// Sorts `options` topologically by the order of their items. Ties go to the earlier column.
void sort_options(const ListItems& lists, std::vector<IndicatorList::Option>& options) {
  std::ranges::stable_sort(options, {}, &IndicatorList::Option::column);
  for (auto first = options.begin(); first != options.end(); ++first) {
    const auto remaining = std::ranges::subrange(first, options.end());
    const auto next = std::ranges::find_if(remaining, [&](const auto& option) {
      return std::ranges::none_of(remaining, [&](const auto& other) {
        return lists.ordered_pairs.contains({other.text, option.text});
      });
    });
    if (next != options.end()) std::rotate(first, next, next + 1);
  }
}

// Gives each item the column that agrees with it best. No result if chance can explain that.
std::optional<IndicatorList> match_indicators(const ListItems& lists,
                                              std::span<const BinaryColumn> columns) {
  IndicatorList list{.separator = lists.separator, .is_complete = true};
  const double search_cost = std::log(2 * columns.size());
  double evidence = -std::log(lists.rows_by_item.size());
  for (const auto& [item, item_rows] : lists.rows_by_item) {
    std::optional<IndicatorList::Option> best;
    double best_evidence = 0;
    for (const BinaryColumn& column : columns) {
      const RowSet compared = lists.observed_rows & (column.rows[0] | column.rows[1]);
      const std::size_t selected_count = (item_rows & compared).count();
      const std::size_t rarer_count = std::min(selected_count, compared.count() - selected_count);
      for (const std::size_t side : {0, 1}) {
        const std::size_t mismatch_count = ((item_rows ^ column.rows.at(side)) & compared).count();
        if (rarer_count == 0 ||
            divide_or_zero(mismatch_count, rarer_count) > kList.max_mismatch_rate)
          continue;
        const double log_ratio = compute_log_binomial(compared.count(), rarer_count);
        if (log_ratio <= best_evidence) continue;
        best_evidence = log_ratio;
        best = {std::string(item), column.column, column.keys.at(side), column.keys.at(1 - side)};
      }
    }
    // Items that share an indicator are the words of one label.
    if (best &&
        !std::ranges::contains(list.options, best->column, &IndicatorList::Option::column)) {
      list.options.push_back(*best);
      evidence += best_evidence - search_cost;
    } else {
      list.has_other_values = true;
      if ((item_rows & lists.multiple_item_rows).any()) list.is_complete = false;
    }
  }
  if (list.options.size() < 2 || evidence < kList.min_evidence) return std::nullopt;
  sort_options(lists, list.options);
  return list;
}

class IndicatorListPredictor final : public Predictor {
 public:
  IndicatorListPredictor() = default;
  IndicatorListPredictor(IndicatorList list, const TrainingData& data)
      : list_(std::move(list)), target_column_(data.target_column) {
    if (predicts_list()) return;
    std::erase_if(list_.options,
                  [&](const auto& option) { return option.column != target_column_; });
    selected_label_ = data.labels.find(list_.options[0].selected_key);
    unselected_label_ = data.labels.find(list_.options[0].unselected_key);
  }

  [[nodiscard]] std::vector<OutputSpec> get_output_specs() const override {
    std::vector<OutputSpec> specs{{.name = "list and indicators",
                                   .kind = OutputKind::copied_value,
                                   .prior = 7,
                                   .is_rule = true}};
    if (!predicts_list()) return specs;
    specs.push_back({.name = "not applicable",
                     .kind = OutputKind::no_value,
                     .constraint = Constraint::not_applicable});
    specs.push_back({.name = "one of its indicators is empty too",
                     .kind = OutputKind::no_value,
                     .constraint = Constraint::unobserved_group});
    return specs;
  }
  [[nodiscard]] std::vector<std::size_t> get_retained_columns() const override {
    return {list_.list_column};
  }

  [[nodiscard]] CandidateBatch predict_candidates(const PredictionRequest& request) const override {
    CandidateBatch batch;
    for (const RowIndex row : request.rows) {
      batch.push_back(predicts_list() ? predict_list(request.table, row)
                                      : predict_indicator(request.table, row));
    }
    return batch;
  }

  [[nodiscard]] Evidence explain_candidate(const Table& table, RowIndex /*row*/,
                                           const Candidate& candidate,
                                           std::string_view /*value*/) const override {
    const std::string name = truncate_for_display(table[list_.list_column].get_name());
    if (!predicts_list()) {
      return {.text = fmt::format("{} {} {}", name,
                                  candidate.label == selected_label_ ? "lists" : "does not list",
                                  quote_text(list_.options[0].text))};
    }
    return {.text =
                fmt::format("{} lists the options that are selected in {} columns, such as {}{}",
                            name, list_.options.size(),
                            truncate_for_display(table[list_.options[0].column].get_name()),
                            candidate.output_index == kNoSelection ? ", and none is" : "")};
  }

  void validate(const ModelShape& shape) const override {
    check_model(target_column_ == shape.target_column && !list_.options.empty() &&
                !list_.separator.empty());
    for (const auto& option : list_.options) check_model(option.column < shape.schema.size());
    for (const LabelId label : {selected_label_, unselected_label_})
      check_model(label >= kNoLabel && std::cmp_less(label, shape.label_count));
  }

  CELLFILL_STORED(list_, target_column_, selected_label_, unselected_label_)

 private:
  enum Output : std::uint8_t { kValue, kNoSelection, kMissingIndicator };

  [[nodiscard]] bool predicts_list() const { return target_column_ == list_.list_column; }

  [[nodiscard]] CandidateList predict_indicator(const Table& table, RowIndex row) const {
    const Column& column = table[list_.list_column];
    if (column.is_null(row)) return {};
    const std::string_view mark = trim(list_.separator);
    const bool is_selected = std::ranges::contains(
        split_list(column.get_text(row), mark.empty() ? ' ' : mark[0]), list_.options[0].text);
    return {{.score = 1, .label = is_selected ? selected_label_ : unselected_label_}};
  }

  [[nodiscard]] CandidateList predict_list(const Table& table, RowIndex row) const {
    std::string text;
    for (const auto& option : list_.options) {
      const ValueHash key = table[option.column].get_key(row);
      if (key == option.unselected_key) continue;
      if (key != option.selected_key) return {{.output_index = kMissingIndicator}};
      text += (text.empty() ? "" : list_.separator) + option.text;
    }
    if (!text.empty()) return {{.score = 1, .text = std::move(text)}};
    if (list_.has_other_values) return {};
    return {{.output_index = kNoSelection}};
  }

  IndicatorList list_;  // For an indicator, it has that option alone.
  std::size_t target_column_ = 0;
  LabelId selected_label_ = kNoLabel;
  LabelId unselected_label_ = kNoLabel;
};

}  // namespace

std::vector<IndicatorList> find_indicator_lists(const Table& table,
                                                std::span<const KeyColumn> key_columns) {
  const std::vector<RowIndex> sample = select_spaced_rows(table, kListSampleRowCount);
  std::vector<BinaryColumn> binary_columns;
  for (const KeyColumn& key : key_columns) {
    if (key.distinct_count == 2) binary_columns.emplace_back(table, key.column, sample);
  }
  std::vector<IndicatorList> lists;
  for (std::size_t column = 0; column < table.get_column_count(); ++column) {
    const std::span<const BinaryColumn> nearby(
        std::ranges::lower_bound(binary_columns, column - std::min(column, kList.indicator_radius),
                                 {}, &BinaryColumn::column),
        std::ranges::upper_bound(binary_columns, column + kList.indicator_radius, {},
                                 &BinaryColumn::column));
    if (nearby.size() < 2 || table[column].get_field().is_numeric() ||
        std::ranges::contains(nearby, column, &BinaryColumn::column))
      continue;
    for (const char separator : std::string_view(";|,/+ ")) {
      const auto items = parse_lists(table[column], separator, sample);
      auto list = items ? match_indicators(*items, nearby) : std::nullopt;
      if (!list) continue;
      list->list_column = column;
      lists.push_back(std::move(*list));
      break;
    }
  }
  return lists;
}

std::optional<FitResult> fit_indicator_list(const TrainingData& data,
                                            std::span<const IndicatorList> lists) {
  const auto list = std::ranges::find_if(lists, [&](const IndicatorList& candidate) {
    return candidate.list_column == data.target_column
               ? candidate.is_complete
               : std::ranges::contains(candidate.options, data.target_column,
                                       &IndicatorList::Option::column);
  });
  if (list == lists.end()) return std::nullopt;
  return validate_with_mask(data, std::make_shared<const IndicatorListPredictor>(*list, data));
}

}  // namespace cellfill

CELLFILL_STORED_PREDICTOR(IndicatorListPredictor, "IndicatorList")
