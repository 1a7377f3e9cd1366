#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "serialization/stored.h"

namespace cellfill {

// A dense row-major matrix. NaN marks a missing entry.
class Matrix {
 public:
  Matrix() = default;
  Matrix(std::size_t row_count, std::size_t column_count, float value = 0)
      : row_count_(row_count),
        column_count_(column_count),
        values_(row_count * column_count, value) {}

  [[nodiscard]] std::size_t get_row_count() const { return row_count_; }
  [[nodiscard]] std::size_t get_column_count() const { return column_count_; }
  [[nodiscard]] const float* data() const { return values_.data(); }
  std::span<float> operator[](std::size_t row) {
    return {values_.data() + (row * column_count_), column_count_};
  }
  std::span<const float> operator[](std::size_t row) const {
    return {values_.data() + (row * column_count_), column_count_};
  }

 private:
  std::size_t row_count_ = 0;
  std::size_t column_count_ = 0;
  std::vector<float> values_;
};

struct SparseEntry {
  std::uint32_t index;
  float value;
  CELLFILL_STORED(index, value)
};

// A list of lists in contiguous memory.
template <typename T>
class JaggedArray {
 public:
  [[nodiscard]] std::size_t size() const { return offsets_.size() - 1; }
  [[nodiscard]] std::size_t get_item_count() const { return items_.size(); }
  // Returns the index of the first item of `list` among all items.
  [[nodiscard]] std::size_t get_offset(std::size_t list) const { return offsets_[list]; }
  std::span<const T> operator[](std::size_t list) const {
    return {items_.data() + offsets_[list], offsets_[list + 1] - offsets_[list]};
  }

  void add(T item) { items_.push_back(item); }  // Appends to the list that end_list() closes next.
  void end_list() { offsets_.push_back(items_.size()); }
  void add_list(std::span<const T> items) {
    items_.append_range(items);
    end_list();
  }

  // Checks the offsets, but not the items.
  void validate() const {
    check_model(!offsets_.empty() && offsets_.front() == 0 && offsets_.back() == items_.size() &&
                std::ranges::is_sorted(offsets_));
  }
  CELLFILL_STORED(items_, offsets_)

 private:
  friend JaggedArray<SparseEntry> transpose_sparse_matrix(const JaggedArray<SparseEntry>& matrix,
                                                          std::size_t column_count);

  std::vector<T> items_;
  std::vector<std::size_t> offsets_{0};
};

using SparseRow = std::span<const SparseEntry>;
using SparseMatrix = JaggedArray<SparseEntry>;

// Orders by descending value, then by ascending index.
inline bool has_greater_weight(const SparseEntry& a, const SparseEntry& b) {
  return a.value != b.value ? a.value > b.value : a.index < b.index;
}

// Returns a matrix with `column_count` rows, each in ascending index order.
SparseMatrix transpose_sparse_matrix(const SparseMatrix& matrix, std::size_t column_count);

// Checks a loaded matrix's offsets, and that every index is below `column_count`.
void validate_sparse_matrix(const SparseMatrix& matrix, std::size_t column_count);

}  // namespace cellfill
