#pragma once

#include "predictor/training_data.h"
#include "serialization/stored.h"
#include "text/similar_rows.h"

namespace cellfill {

// Selects the observed rows that a prompt shows as examples. Their cells are sanitized. A row that
// appears to contain an instruction to the model is never an example.
class ExampleSelector {
 public:
  struct Example {
    std::vector<std::string> cells;
    LabelId label = kNoLabel;  // Not stored; only training reads it.
    std::string value;
    RowIndex row = 0;  // In the training table. Not stored; only validation reads it.
    std::size_t row_number = 0;
    CELLFILL_STORED(cells, value, row_number)
  };
  struct Options {
    std::size_t count = 10;
    std::size_t max_cell_length = 2000;  // In characters.
    bool is_random = false;              // If false, the most similar rows with distinct values.
    std::uint64_t seed = 0;
    CELLFILL_STORED(count, max_cell_length, is_random, seed)
  };

  ExampleSelector() = default;
  ExampleSelector(const TrainingData& data, std::vector<std::size_t> columns, Options options);

  [[nodiscard]] const std::vector<std::size_t>& get_columns() const { return columns_; }
  [[nodiscard]] std::vector<std::string> get_prompt_cells(const Table& table, RowIndex row) const;
  // Returns the most similar example first, and none from the row's group in `mask`.
  [[nodiscard]] std::vector<const Example*> select_examples(const Table& table, RowIndex row,
                                                            const ValidationMask& mask = {}) const;

  void validate(std::size_t column_count) const;

  CELLFILL_STORED(columns_, options_, examples_, index_)

 private:
  std::vector<std::size_t> columns_;
  Options options_;
  std::vector<Example> examples_;
  SimilarRows index_;
};

// Returns `text` on one line, truncated to `max_length` characters, with control tokens broken up.
std::string sanitize_prompt_text(std::string_view text, std::size_t max_length);

}  // namespace cellfill
