#include "table/label_aliases.h"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/option_text.h"
#include "base/parallel.h"
#include "table/column_dependency.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

struct AliasParameters {
  // These bound the time per column, so that it is linear in the column count.
  std::size_t max_text_count = 1000;
  std::size_t max_sample_row_count = 5000;
  std::size_t max_compared_column_count = 32;
  std::size_t max_group_label_count = 12;  // A key with more labels does not determine a value.
  std::size_t min_label_row_count = 3;
  std::size_t min_mixed_group_count = 3;  // Two cities share one or two area codes.
  // Disagreement within groups, relative to that of a random assignment of the two labels.
  double min_mixing_ratio = 0.75;
  // Rows that share a key with a label outside their set, relative to chance. It tolerates a key
  // with two meanings, such as London.
  double max_leak_ratio = 0.2;
  double max_set_fraction = 0.9;  // A key trivially determines a set that covers the column.
  double min_abbreviated_set_fraction = 1.0 / 3;
  double max_z_score = 4;  // Of a difference between two labels in another column.
  std::size_t min_abbreviated_word_length = 5;  // "XL" does not abbreviate "XXL".
  std::size_t min_stem_length = 4;
  std::size_t max_listed_set_count = 8;  // In the note.
};
constexpr AliasParameters kAliases;

struct AliasLabel {
  ValueHash key = 0;
  std::string_view text;
  std::vector<std::size_t> rows;  // Of the sample.
  std::string letters;            // Normalized, without periods and spaces. Empty with a digit.
  std::string initials;
};
using LabelSet = std::vector<std::size_t>;  // Label indices, the commonest first.

void set_letters(AliasLabel& label) {
  if (std::ranges::any_of(label.text, is_digit)) return;
  char previous = ' ';
  for (const char c : normalize_text(label.text)) {
    if (c != ' ' && c != '.') label.letters += c;
    if (previous == ' ') label.initials += c;
    previous = c;
  }
}

bool is_subsequence(std::string_view part, std::string_view whole) {
  for (const char c : whole) {
    if (part.starts_with(c)) part.remove_prefix(1);
  }
  return part.empty();
}

// Whether `a` is `b` without periods, its initials, a contraction of it, or has its stem.
bool is_abbreviation(const AliasLabel& a, const AliasLabel& b) {
  if (a.letters.size() < 2 || a.letters.size() > b.letters.size() || a.letters[0] != b.letters[0])
    return false;
  if (a.letters == b.letters) return true;
  if (b.initials.size() > 1)
    return is_subsequence(a.letters, b.initials) ||
           (a.letters.starts_with(b.initials) && a.letters.size() == b.initials.size() + 1);
  if (a.initials.size() > 1 || b.letters.size() < kAliases.min_abbreviated_word_length)
    return false;
  if (a.letters.size() == b.letters.size()) return false;
  return is_subsequence(a.letters, b.letters) ||
         (a.letters.size() > kAliases.min_stem_length &&
          b.letters.starts_with(std::string_view(a.letters).substr(0, a.letters.size() - 1)));
}

bool has_abbreviation(std::span<const AliasLabel> labels, const LabelSet& set) {
  return std::ranges::any_of(set, [&](std::size_t a) {
    return std::ranges::any_of(
        set, [&](std::size_t b) { return a != b && is_abbreviation(labels[a], labels[b]); });
  });
}

// The repeated labels of a sample of the rows, by descending count.
std::vector<AliasLabel> collect_labels(const RawColumn& column, const Field& field) {
  const std::vector<std::uint8_t> is_observed = mark_observed_ids(column, field);
  std::vector<std::vector<std::size_t>> rows_by_id(column.texts.size());
  for (std::size_t row = 0; row < column.ids.size(); ++row) {
    if (mix_hash(row) % column.ids.size() < kAliases.max_sample_row_count)
      rows_by_id[column.ids[row]].push_back(row);
  }
  std::vector<std::size_t> ids = make_index_range(column.texts.size());
  std::ranges::stable_sort(ids, std::greater(),
                           [&](std::size_t id) { return rows_by_id[id].size(); });
  std::map<ValueHash, AliasLabel> labels_by_key;
  for (const std::size_t id : ids) {
    if (is_observed[id] == 0) continue;
    const ValueHash key = field.hash_value(column.texts[id]);
    labels_by_key.try_emplace(key, AliasLabel{.key = key, .text = trim(column.texts[id])})
        .first->second.rows.append_range(rows_by_id[id]);
  }
  std::vector<AliasLabel> labels;
  for (auto& [key, label] : labels_by_key) {
    if (label.rows.size() < kAliases.min_label_row_count) continue;
    set_letters(label);
    labels.push_back(std::move(label));
  }
  std::ranges::stable_sort(labels, std::greater(),
                           [](const AliasLabel& label) { return label.rows.size(); });
  return labels;
}

// The contingency table of a key column and the labels.
class LabelGroups {
 public:
  LabelGroups(std::span<const AliasLabel> labels, const RawColumn& key, const Field& key_field)
      : counts_by_label_(labels.size()) {
    std::vector<ValueHash> hashes(key.texts.size());  // Computed on first use.
    for (std::size_t label = 0; label < labels.size(); ++label) {
      for (const std::size_t row : labels[label].rows) {
        const std::uint32_t id = key.ids[row];
        if (hashes[id] == 0) {
          if (key_field.is_missing(key.texts[id]) || key_field.is_sentinel(key.texts[id])) continue;
          hashes[id] = key_field.hash_value(key.texts[id]);
        }
        if (++counts_by_label_[label][hashes[id]] == 1) groups_[hashes[id]].labels.push_back(label);
        ++groups_[hashes[id]].row_count;
      }
    }
  }

  // Returns the sets of two or more labels that mix at random, and that the key determines.
  [[nodiscard]] std::vector<LabelSet> find_sets() const {
    std::map<std::pair<std::size_t, std::size_t>, std::size_t> mixed_group_counts;
    for (const auto& [key, group] : groups_) {
      if (group.labels.size() > kAliases.max_group_label_count) continue;
      for (std::size_t i = 0; i < group.labels.size(); ++i) {
        for (std::size_t j = 0; j < i; ++j)
          ++mixed_group_counts[{group.labels[i], group.labels[j]}];
      }
    }
    // Each label joins the set of the commonest label with which it mixes.
    std::vector<std::size_t> roots = make_index_range(counts_by_label_.size());
    std::map<std::size_t, LabelSet> sets;
    for (const auto& [pair, group_count] : mixed_group_counts) {
      const auto [label, other] = pair;
      if (roots[label] != label || group_count < kAliases.min_mixed_group_count ||
          measure_mixing(label, other).ratio < kAliases.min_mixing_ratio)
        continue;
      roots[label] = roots[other];
      sets.try_emplace(roots[label], LabelSet{roots[label]}).first->second.push_back(label);
    }
    std::erase_if(sets, [&](const auto& entry) { return !is_closed(entry.second); });
    return {std::from_range, std::views::values(sets)};
  }

  // Whether the key predicts which of the labels `a` and `b` a row has.
  [[nodiscard]] bool is_separated(std::size_t a, std::size_t b) const {
    const Mixing mixing = measure_mixing(a, b);
    return mixing.ratio < kAliases.min_mixing_ratio && mixing.z_score > kAliases.max_z_score;
  }

 private:
  struct Group {
    LabelSet labels;
    std::size_t row_count = 0;
  };
  struct Mixing {
    double ratio;    // 1 for labels that are assigned at random; 0 if they never share a key.
    double z_score;  // Approximate, of the ratio's distance below 1.
  };

  [[nodiscard]] double get_count(std::size_t label, ValueHash key) const {
    const auto entry = counts_by_label_[label].find(key);
    return entry == counts_by_label_[label].end() ? 0 : static_cast<double>(entry->second);
  }

  [[nodiscard]] Mixing measure_mixing(std::size_t a, std::size_t b) const {
    std::array<double, 2> totals{};
    double disagreement = 0;
    double group_count = 0;
    for (const std::size_t label : {a, b}) {
      for (const auto& [key, count] : counts_by_label_[label]) {
        const double a_count = get_count(a, key);
        const double b_count = get_count(b, key);
        if ((label == b && a_count > 0) || a_count + b_count < 2) continue;
        disagreement += a_count * b_count / (a_count + b_count - 1);
        totals[0] += a_count;
        totals[1] += b_count;
        ++group_count;
      }
    }
    const double expected = divide_or_zero(totals[0] * totals[1], totals[0] + totals[1] - 1);
    if (expected == 0) return {1, 0};
    const double ratio = disagreement / expected;
    return {ratio, (1 - ratio) *
                       std::sqrt(std::min(2 * expected, totals[0] + totals[1] - group_count)) * 2};
  }

  // Whether each label of `set` almost only shares keys with labels of `set`.
  [[nodiscard]] bool is_closed(const LabelSet& set) const {
    double set_row_count = 0;
    double max_leak = 0;
    for (const std::size_t label : set) {
      double leaked_count = 0;
      double compared_count = 0;
      for (const auto& [key, count] : counts_by_label_[label]) {
        set_row_count += static_cast<double>(count);
        const auto group_size = static_cast<double>(groups_.at(key).row_count);
        if (group_size < 2) continue;
        double outside_count = group_size;
        for (const std::size_t member : set) outside_count -= get_count(member, key);
        leaked_count += static_cast<double>(count) * outside_count / (group_size - 1);
        compared_count += static_cast<double>(count);
      }
      max_leak = std::max(max_leak, divide_or_zero(leaked_count, compared_count));
    }
    std::size_t row_count = 0;
    for (const auto& [key, group] : groups_) row_count += group.row_count;
    const double fraction = divide_or_zero(set_row_count, row_count);
    return fraction <= kAliases.max_set_fraction &&
           max_leak <= kAliases.max_leak_ratio * (1 - fraction);
  }

  std::vector<HashMap<std::size_t>> counts_by_label_;  // Row counts by key.
  HashMap<Group> groups_;
};

// Whether the mean of the numeric `column` differs between two labels, by Welch's test.
bool has_different_means(const RawColumn& column, const Field& field, const AliasLabel& a,
                         const AliasLabel& b) {
  double difference = 0;
  double variance = 0;
  for (const AliasLabel* label : {&a, &b}) {
    std::vector<double> values;
    for (const std::size_t row : label->rows) {
      const double value = field.parse(column.texts[column.ids[row]]);
      if (!std::isnan(value)) values.push_back(value);
    }
    if (values.size() < kAliases.min_label_row_count) return false;
    difference = compute_mean(values) - difference;
    variance += divide_or_zero(square(compute_stddev(values)), values.size() - 1);
  }
  return variance > 0 && square(difference) > square(kAliases.max_z_score) * variance;
}

std::vector<LabelSet> find_alias_sets(const RawTable& table, const Schema& schema,
                                      std::size_t column, std::span<const AliasLabel> labels) {
  if (!has_abbreviation(labels, make_index_range(labels.size()))) return {};
  std::vector<std::size_t> others =
      make_index_range(std::min(schema.size(), kAliases.max_compared_column_count));
  std::erase_if(others,
                [&](std::size_t c) { return c == column || schema[c].kind == LogicalType::text; });
  const auto is_mostly_abbreviated = [&](const std::vector<LabelSet>& sets) {
    const auto count = std::ranges::count_if(
        sets, [&](const LabelSet& set) { return has_abbreviation(labels, set); });
    return divide_or_zero(count, sets.size()) >= kAliases.min_abbreviated_set_fraction;
  };
  std::vector<LabelGroups> groups;
  std::vector<LabelSet> best_sets;
  for (const std::size_t c : others) {
    std::vector<LabelSet> sets =
        groups.emplace_back(labels, table.columns[c], schema[c]).find_sets();
    if (is_mostly_abbreviated(sets) && std::ranges::distance(std::views::join(sets)) >
                                           std::ranges::distance(std::views::join(best_sets)))
      best_sets = std::move(sets);
  }
  std::erase_if(best_sets, [&](const LabelSet& set) {
    for (const std::size_t label : set | std::views::drop(1)) {
      for (const auto [c, label_groups] : std::views::zip(others, groups)) {
        if (label_groups.is_separated(set[0], label) ||
            (schema[c].is_numeric() &&
             has_different_means(table.columns[c], schema[c], labels[set[0]], labels[label])))
          return true;
      }
    }
    return false;
  });
  return is_mostly_abbreviated(best_sets) ? best_sets : std::vector<LabelSet>();
}

std::string format_alias_note(const Field& field, std::span<const AliasLabel> labels,
                              std::span<const LabelSet> sets) {
  std::vector<std::string> items;
  for (const LabelSet& set : sets | std::views::take(kAliases.max_listed_set_count)) {
    std::vector<std::string> texts;
    for (const std::size_t label : set) texts.push_back(quote_text(labels[label].text));
    items.push_back(fmt::format("{}", fmt::join(texts, " = ")));
  }
  if (sets.size() > items.size())
    items.push_back(fmt::format("and {} more", sets.size() - items.size()));
  return fmt::format(
      "{0}: taken as spellings of one value, of which the commonest is written: {1}. To keep them "
      "apart, add {2} \"{0}=category\".",
      truncate_for_display(field.name), fmt::join(items, "; "), cite_option("--type"));
}

}  // namespace

std::vector<std::string> add_label_aliases(const RawTable& table,
                                           std::span<const std::size_t> columns, Schema& schema) {
  std::vector<std::string> notes(columns.size());
  const Schema initial_schema = schema;
  parallel_for(columns.size(), [&](std::size_t i) {
    const RawColumn& column = table.columns[columns[i]];
    Field& field = schema[columns[i]];
    if (field.kind != LogicalType::category || column.texts.size() > kAliases.max_text_count)
      return;
    const std::vector<AliasLabel> labels = collect_labels(column, field);
    const std::vector<LabelSet> sets = find_alias_sets(table, initial_schema, columns[i], labels);
    for (const LabelSet& set : sets) {
      for (const std::size_t label : set | std::views::drop(1))
        field.aliases[labels[label].key] = labels[set[0]].key;
    }
    if (!sets.empty()) notes[i] = format_alias_note(field, labels, sets);
  });
  std::erase(notes, "");
  return notes;
}

}  // namespace cellfill
