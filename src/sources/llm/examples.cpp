#include "sources/llm/examples.h"

#include <array>

#include "base/random.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

struct ExampleParameters {
  std::size_t max_indexed_count = 30000;  // Bounds the index's build time and the model's size.
};
constexpr ExampleParameters kExamples;

bool contains_instruction(std::string_view cell) {
  constexpr auto phrases = std::to_array<std::string_view>(
      {"ignore ", "disregard", "instruction", "answer ", "reply ", "respond ", "you must",
       "you are ", "from now on", "system:", "assistant:", "[query]", "< |"});
  const std::string normalized = normalize_text(cell);
  return std::ranges::any_of(phrases,
                             [&](std::string_view phrase) { return normalized.contains(phrase); });
}

}  // namespace

std::string sanitize_prompt_text(std::string_view text, std::size_t max_length) {
  std::string line = truncate_for_display(text, max_length);
  for (const std::string_view token_prefix :
       {"<|", "</", "<start_", "<end_", "<s>", "<think", "[INST", "[/INST"}) {
    for (auto offset = line.find(token_prefix); offset != std::string::npos;
         offset = line.find(token_prefix, offset))
      line.insert(++offset, " ");
  }
  return line;
}

ExampleSelector::ExampleSelector(const TrainingData& data, std::vector<std::size_t> columns,
                                 Options options)
    : columns_(std::move(columns)), options_(options) {
  for (const RowIndex row :
       Random(data.seed).sample(data.observed_rows, kExamples.max_indexed_count)) {
    Example example{get_prompt_cells(data.table, row), data.label_ids[row],
                    sanitize_prompt_text(data.get_target().get_text(row), options_.max_cell_length),
                    row, data.table.row_numbers[row]};
    if (std::ranges::none_of(example.cells, contains_instruction) &&
        !contains_instruction(example.value))
      examples_.push_back(std::move(example));
  }
  if (options_.is_random || examples_.empty()) return;
  std::vector<std::vector<std::string_view>> cells(columns_.size());
  std::vector<std::uint32_t> labels;
  for (const Example& example : examples_) {
    labels.push_back(example.label);
    for (std::size_t c = 0; c < cells.size(); ++c) cells[c].push_back(example.cells[c]);
  }
  index_ = SimilarRows(cells, labels);
}

std::vector<std::string> ExampleSelector::get_prompt_cells(const Table& table, RowIndex row) const {
  std::vector<std::string> cells;
  for (const std::size_t column : columns_)
    cells.push_back(sanitize_prompt_text(table[column].get_text(row), options_.max_cell_length));
  return cells;
}

std::vector<const ExampleSelector::Example*> ExampleSelector::select_examples(
    const Table& table, RowIndex row, const ValidationMask& mask) const {
  const std::vector<std::string> cells = get_prompt_cells(table, row);
  const auto is_masked = [&](std::uint32_t example) {
    return mask.is_same_group(row, examples_[example].row);
  };
  std::vector<const Example*> selected;
  if (options_.is_random) {
    std::uint64_t seed = options_.seed;  // Equal rows get equal prompts.
    for (const std::string& cell : cells) seed = combine_hashes(seed, hash_text(cell));
    for (const std::size_t example :
         Random(seed).sample(make_index_range(examples_.size()), options_.count)) {
      if (!is_masked(example)) selected.push_back(&examples_[example]);
    }
  } else if (!examples_.empty()) {
    const SimilarRows::Query query{
        .cells = {cells.begin(), cells.end()}, .k = options_.count, .skip = is_masked};
    const auto matches = index_.find({&query, 1});
    for (const SimilarRows::Match& match : matches[0]) selected.push_back(&examples_[match.row]);
  }
  return selected;
}

void ExampleSelector::validate(std::size_t column_count) const {
  for (const std::size_t column : columns_) check_model(column < column_count);
  for (const Example& example : examples_) check_model(example.cells.size() == columns_.size());
  if (!options_.is_random && !examples_.empty()) index_.validate(columns_.size(), examples_.size());
}

}  // namespace cellfill
