#include "ml/matrix.h"

#include <numeric>

namespace cellfill {

SparseMatrix transpose_sparse_matrix(const SparseMatrix& matrix, std::size_t column_count) {
  // A counting sort, in which offsets[column + 1] is the write cursor of a column.
  SparseMatrix transposed;
  std::vector<std::size_t>& offsets = transposed.offsets_;
  offsets.assign(column_count + 2, 0);
  for (const SparseEntry& entry : matrix.items_) ++offsets[entry.index + 2];
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  transposed.items_.resize(matrix.get_item_count());
  for (std::uint32_t row = 0; row < matrix.size(); ++row) {
    for (const auto [column, value] : matrix[row])
      transposed.items_[offsets[column + 1]++] = {row, value};
  }
  offsets.pop_back();
  return transposed;
}

void validate_sparse_matrix(const SparseMatrix& matrix, std::size_t column_count) {
  matrix.validate();
  for (std::size_t row = 0; row < matrix.size(); ++row) {
    for (const SparseEntry& entry : matrix[row]) check_model(entry.index < column_count);
  }
}

}  // namespace cellfill
