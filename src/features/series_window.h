#pragma once

#include <optional>
#include <span>
#include <vector>

#include "predictor/predictor.h"

namespace cellfill {

// The scale on which a series is additive.
struct SeriesScale {
  // If set, values are replaced by log(value + log_offset), so that series of any size are alike.
  std::optional<double> log_offset;
  double wrap_period =
      0;  // 360 for an angle, a day for a time of day; 0 unless values wrap around.

  double wrap_center = 0;  // The middle of the range that values wrap into.

  [[nodiscard]] double transform_value(double value) const {
    return log_offset ? (value + *log_offset > 0 ? std::log(value + *log_offset) : kNaN) : value;
  }
  [[nodiscard]] double inverse_transform_value(double value) const {
    return log_offset ? std::exp(value) - *log_offset : value;
  }
  CELLFILL_STORED(log_offset, wrap_period, wrap_center)
};

// A cell, and the visible cells of the same column and series from which it is interpolated: the
// nearest few on each side, and some at growing distances for the level.
class SeriesWindow {
 public:
  // `time_step` is the unit of the offsets; with 0 they count rows. `request` outlives the window.
  SeriesWindow(const PredictionRequest& request, std::size_t target_column, RowIndex row,
               double time_step);

  [[nodiscard]] bool empty() const { return offsets_.empty(); }
  [[nodiscard]] RowIndex get_row() const { return row_; }
  // By neighbor, in ascending row order: its row, and its signed time distance.
  [[nodiscard]] std::span<const RowIndex> get_neighbor_rows() const { return rows_; }
  [[nodiscard]] std::span<const double> get_offsets() const { return offsets_; }
  // The index of the first neighbor after the row, which may be the neighbor count.
  [[nodiscard]] std::size_t get_next_index() const { return next_index_; }

  // The column's value `lag` rows after `row`. NaN if it is in another series, null or masked.
  [[nodiscard]] double get_lagged_value(const Column& column, RowIndex row,
                                        std::ptrdiff_t lag) const;

  // Whether get_value() is a number for the nearest neighbor on each side.
  template <typename GetValue>
  [[nodiscard]] bool has_nearest_values(GetValue get_value) const {
    return (next_index_ == 0 || !std::isnan(get_value(rows_[next_index_ - 1]))) &&
           (next_index_ == rows_.size() || !std::isnan(get_value(rows_[next_index_])));
  }
  [[nodiscard]] bool is_one_sided() const {
    return next_index_ == 0 || next_index_ == rows_.size();
  }

  // Returns get_value(neighbor) - get_value(row) for each neighbor, with nulls interpolated. The
  // result is empty if the row itself, or every neighbor, has no value.
  template <typename GetValue>
  [[nodiscard]] std::vector<double> compute_differences(GetValue get_value) const {
    const double center = get_value(row_);
    if (std::isnan(center)) return {};
    std::vector<double> differences;
    differences.reserve(rows_.size());
    for (const RowIndex row : rows_) differences.push_back(get_value(row) - center);
    if (!interpolate_differences(differences)) differences.clear();
    return differences;
  }

 private:
  [[nodiscard]] bool is_visible(RowIndex row) const;
  bool interpolate_differences(std::span<double> differences) const;

  const PredictionRequest* request_;
  const Column* target_;
  RowOrder order_;
  RowIndex row_;
  std::vector<RowIndex> rows_;
  std::vector<double> offsets_;
  std::size_t next_index_ = 0;
};

// The median time between consecutive rows of a series, or 1 without a numeric time column. It is 0
// if the column is only the coarsest part of the time, such as the year of monthly rows.
double compute_time_step(const Table& table);

// The number of rows after which the column's changes repeat, or 0 if they do not.
std::size_t find_seasonal_period(const Table& table, std::size_t column, const SeriesScale& scale);

// The period at which the column's values wrap around, or 0 if they do not.
double find_wrap_period(const Table& table, std::size_t column);

}  // namespace cellfill
