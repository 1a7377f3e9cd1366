#include "report/review_cells.h"

#include <unordered_map>

#include <fmt/format.h>

#include "base/hash.h"
#include "base/parallel.h"
#include "imputation/explanation.h"
#include "imputation/reviewer_decisions.h"
#include "report/formatting.h"
#include "report/json.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

// These bound the page's size, so that a browser can open it.
struct ReviewCellLimits {
  std::size_t max_cell_count = 250000;
  std::size_t max_text_length = 300;  // Of a cell that is shown as part of its row.
  std::size_t max_row_bytes = 8000;
  std::size_t max_total_row_bytes = 100000000;  // The listed rows share it equally.
  std::size_t column_bytes = 4;                 // What a row's cell costs besides its text.
};
constexpr ReviewCellLimits kCellLimits;

// Untested values come first, then the rest by confidence, then the user's own values, and last the
// cells without a suggestion.
double compute_review_rank(const FillDecision& decision) {
  if (!decision.is_filled && !decision.prediction.beats_baseline) return 3;
  if (decision.is_instructed) return 2;
  return std::isnan(decision.prediction.confidence) ? -1 : decision.prediction.confidence;
}

// Stores each distinct text once. The empty text has id 0.
class TextDictionary {
 public:
  std::size_t encode_text(std::string text) {
    const auto [entry, is_new] = ids_.try_emplace(std::move(text), ids_.size());
    if (is_new) texts_.push_back(entry->first);
    return entry->second;
  }
  Json take_texts() { return std::move(texts_); }

 private:
  std::unordered_map<std::string, std::size_t> ids_{{"", 0}};
  Json texts_ = Json::array({""});
};

std::string format_review_interval(const Explanation& explanation, const Field& field) {
  const auto [low, high] = explanation.interval
                               ? std::pair(field.format_value(explanation.interval->first),
                                           field.format_value(explanation.interval->second))
                               : explanation.period.value_or(std::pair<std::string, std::string>());
  return low == high ? "" : low + " to " + high;
}

}  // namespace

void ReviewCells::add_decisions(const Table& table, std::span<const FillDecision> decisions) {
  const std::size_t first_index = cells_.size();
  std::vector<const FillDecision*> new_decisions;
  std::unordered_map<RowIndex, std::shared_ptr<ListedRow>> rows;
  for (const FillDecision& decision : decisions) {
    const double rank = compute_review_rank(decision);
    if (rank >= rank_cutoff_ && !decision.is_reviewed) continue;
    std::shared_ptr<ListedRow>& row = rows[decision.row];
    if (!row) {
      row = std::make_shared<ListedRow>();
      for (const Column& column : table.columns) {
        if (row->texts.size() > kCellLimits.max_row_bytes) break;
        row->texts +=
            truncate_for_display(column.get_text(decision.row), kCellLimits.max_text_length);
        row->text_ends.push_back(static_cast<std::uint16_t>(row->texts.size()));
      }
    }
    new_decisions.push_back(&decision);
    cells_.push_back({rank, decision.is_reviewed, decision.ensemble, row});
  }
  parallel_chunks(new_decisions.size(), 256, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) {
      Explanation& explanation = cells_[first_index + i].explanation;
      explanation = explain_decision(*new_decisions[i], table);
      explanation.row_hash = hash_row_texts(table, new_decisions[i]->row);
    }
  });
  if (cells_.size() > kCellLimits.max_cell_count * 3 / 2) prune_cells();
}

// Earlier decisions are retained first, because the page's download must repeat them.
void ReviewCells::prune_cells() {
  if (cells_.size() <= kCellLimits.max_cell_count) return;
  std::ranges::stable_sort(
      cells_, {}, [](const ListedCell& cell) { return std::pair(!cell.is_reviewed, cell.rank); });
  rank_cutoff_ = cells_[kCellLimits.max_cell_count].rank;
  cells_.resize(kCellLimits.max_cell_count);
}

Json ReviewCells::convert_to_json(
    const std::map<const ColumnEnsemble*, std::size_t>& column_indices,
    const CellLocator& locator) {
  prune_cells();
  std::ranges::stable_sort(cells_, {}, [](const ListedCell& cell) {
    return std::pair(cell.rank, cell.explanation.row);
  });
  std::unordered_map<const ListedRow*, std::size_t> row_indices;
  for (const ListedCell& cell : cells_) row_indices.try_emplace(cell.row.get(), row_indices.size());
  const std::size_t row_bytes =
      kCellLimits.max_total_row_bytes / std::max<std::size_t>(row_indices.size(), 1);

  TextDictionary dictionary;
  const auto encode_row = [&](const ListedRow& row) {
    Json ids = Json::array();
    for (std::size_t begin = 0; const std::size_t end : row.text_ends) {
      if (begin + (ids.size() * kCellLimits.column_bytes) > row_bytes) break;
      ids.push_back(dictionary.encode_text(row.texts.substr(begin, end - begin)));
      begin = end;
    }
    return ids;
  };
  Json rows = Json::array();
  Json cells = Json::array();
  std::uint64_t content_hash = 0;
  for (const ListedCell& cell : cells_) {
    const Explanation& explanation = cell.explanation;
    const auto encode_location = [&](std::size_t row_number, bool is_in_input) {
      std::string location =
          is_in_input ? locator.format_location(row_number, cell.ensemble->get_column()) : "";
      return dictionary.encode_text(location.empty() ? fmt::format("row {}", row_number)
                                                     : std::move(location));
    };
    const std::size_t row_index = row_indices[cell.row.get()];
    if (row_index == rows.size())
      rows.push_back(Json::array({explanation.row, explanation.row_hash, encode_row(*cell.row)}));
    Json evidence = Json::array();
    for (const Evidence& item : explanation.evidence) {
      Json& ids = evidence.emplace_back(Json::array({dictionary.encode_text(item.text)}));
      for (const std::size_t row : item.rows)
        ids.push_back(encode_location(row, locator.locates_donors));
    }
    const std::string value = explanation.value.value_or(explanation.best_guess.value_or(""));
    for (const std::string& text : {explanation.row_hash, explanation.column, value})
      content_hash = combine_hashes(content_hash, hash_text(text));
    content_hash = combine_hashes(content_hash, explanation.row);
    cells.push_back(Json::array(
        {row_index, column_indices.at(cell.ensemble), encode_location(explanation.row, true),
         explanation.value ? 1 : 0, cell.is_reviewed ? 1 : 0, dictionary.encode_text(value),
         static_cast<int>(1000 * explanation.confidence.value_or(-1)),
         dictionary.encode_text(explanation.tolerance ? format_tolerance(explanation) : ""),
         dictionary.encode_text(format_review_interval(explanation, cell.ensemble->get_field())),
         dictionary.encode_text(explanation.value ? explanation.source : explanation.reason),
         std::move(evidence)}));
  }
  Json json{{"contentHash", fmt::format("{:016x}", content_hash)}};
  json["texts"] = dictionary.take_texts();
  json["rows"] = std::move(rows);
  json["cells"] = std::move(cells);
  return json;
}

}  // namespace cellfill
