#pragma once

#include <vector>

#include "features/series_window.h"

namespace cellfill {

// One column of a panel by series and time, so that a cell can be predicted from the other series.
// It refers to the rows of the table that it was built from, and is never stored.
class PanelValues {
 public:
  static constexpr std::size_t kPartnerCount = 3;
  static constexpr std::size_t kFeatureCount = kPartnerCount + 1;

  PanelValues() = default;
  // It is empty unless the table has several series that share their times.
  // With a `period`, each series' mean season is removed.
  PanelValues(const Table& table, std::size_t column, const SeriesScale& scale, std::size_t period);

  [[nodiscard]] bool empty() const { return values_.empty(); }
  // Appends kFeatureCount results of SeriesWindow::compute_differences(): for the series that
  // change most like the window's own, and for the mean of the others.
  void append_differences(const SeriesWindow& window,
                          std::vector<std::vector<double>>& features) const;

 private:
  struct Partner {
    std::size_t series;
    double slope;  // Of the series' changes on the partner's.
  };
  void find_partners();

  std::vector<std::uint32_t> series_indices_;  // By row index, as are the time indices.
  std::vector<std::uint32_t> time_indices_;
  std::vector<std::vector<double>> values_;     // By series and time; NaN if there is none.
  std::vector<std::vector<Partner>> partners_;  // By series, most similar first.
};

}  // namespace cellfill
