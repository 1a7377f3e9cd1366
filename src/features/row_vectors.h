#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "features/vocabulary.h"
#include "serialization/stored.h"

namespace cellfill {

// The n-grams of a training table, which outlives it. A column's are extracted at their first use.
// Threads may share it.
class TableNgrams {
 public:
  struct ColumnNgrams {
    std::shared_ptr<const Vocabulary> vocabulary;
    CellFeatures cell_features;
  };

  explicit TableNgrams(const Table& table)
      : table_(table), columns_(table.get_column_count()), once_flags_(table.get_column_count()) {}

  const ColumnNgrams& operator[](std::size_t column) const;

 private:
  const Table& table_;
  mutable std::vector<ColumnNgrams> columns_;
  mutable std::vector<std::once_flag> once_flags_;
};

// Whether the cell is a code that identifies its row, such as "ORD-10234". Two such codes resemble
// each other whatever their rows contain.
bool is_identifier_code(const Column& column, RowIndex row);

// Encodes a row as a sparse vector of about unit norm, with a TF-IDF block for each selected
// column.
class RowVectorizer {
 public:
  struct Block {
    std::size_t column;
    float weight;
    std::shared_ptr<const Vocabulary> vocabulary;
    std::uint32_t offset;  // The index of the block's first feature in the vector.
    CELLFILL_STORED(column, weight, vocabulary, offset)
  };

  RowVectorizer() = default;
  // `weights` is indexed by column. A column with a weight of 0 gets no block.
  RowVectorizer(const TableNgrams& ngrams, std::span<const double> weights);

  [[nodiscard]] std::size_t get_feature_count() const { return feature_count_; }
  [[nodiscard]] const std::vector<Block>& get_blocks() const { return blocks_; }

  // Non-null `ngrams` must have been built from `table`; it avoids extracting the n-grams again.
  [[nodiscard]] SparseMatrix encode_rows(const Table& table, std::span<const RowIndex> rows,
                                         const TableNgrams* ngrams = nullptr) const;

  struct FeatureDescription {
    std::uint32_t feature;
    std::size_t column;
    Ngram::Form form;
    std::string ngram_text;  // Empty for a whole cell.

    // For example: phone contains "702"
    [[nodiscard]] std::string format_text(const Table& table, RowIndex row) const;
  };
  // Describes the features of `row`, except the numeric bins.
  [[nodiscard]] std::vector<FeatureDescription> describe_features(const Table& table,
                                                                  RowIndex row) const;

  [[nodiscard]] std::vector<std::size_t> get_columns() const;

  // `column_count` is the number of columns in the model's schema.
  void validate(std::size_t column_count) const;
  CELLFILL_STORED(blocks_, feature_count_)

 private:
  std::vector<Block> blocks_;
  std::size_t feature_count_ = 0;
};

}  // namespace cellfill
