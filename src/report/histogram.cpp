#include "report/histogram.h"

#include <algorithm>
#include <cmath>

#include "text/unicode.h"

namespace cellfill {
namespace {

struct HistogramLimits {
  // These counts keep the charts legible at their drawn size.
  std::size_t numeric_bin_count = 20;
  std::size_t frequent_value_count = 6;
  // The fraction of each tail that is clipped, so that outliers do not flatten the histogram.
  double clipped_fraction = 0.005;
};
constexpr HistogramLimits kHistogramLimits;

}  // namespace

Histogram::Histogram(const ColumnEnsemble& ensemble) : ensemble_(&ensemble) {
  const LabelEncoder& labels = ensemble.get_labels();
  const Field& field = ensemble.get_field();
  std::vector<double> numbers;
  for (LabelId label = 0; label < std::ssize(labels) && field.is_numeric(); ++label)
    numbers.insert(numbers.end(), labels[label].count, labels[label].number);
  low_ = compute_quantile(numbers, kHistogramLimits.clipped_fraction);
  high_ = compute_quantile(numbers, 1 - kHistogramLimits.clipped_fraction);
  const auto max_bin_count = static_cast<double>(kHistogramLimits.numeric_bin_count);
  const double level_count =
      field.step > 0 ? std::round((high_ - low_) / field.step) + 1 : max_bin_count;
  counts_.resize(numbers.empty()
                     ? std::min(labels.size(), kHistogramLimits.frequent_value_count) + 1
                     : static_cast<std::size_t>(std::min(max_bin_count, level_count)));
  for (LabelId label = 0; label < std::ssize(labels); ++label)
    counts_[find_bin(label, labels[label].number)] += labels[label].count;
}

std::size_t Histogram::find_bin(const Prediction& prediction) const {
  return find_bin(ensemble_->get_labels().find(ensemble_->get_field().hash_value(prediction.text)),
                  prediction.number);
}

std::size_t Histogram::find_bin(LabelId label, double number) const {
  const auto last_bin = static_cast<double>(counts_.size() - 1);
  if (std::isnan(low_)) return std::min<std::size_t>(label, counts_.size() - 1);
  if (std::isnan(number)) return 0;
  return std::lround(
      std::clamp(last_bin * divide_or_zero(number - low_, high_ - low_), 0.0, last_bin));
}

std::vector<std::string> Histogram::format_labels() const {
  const Field& field = ensemble_->get_field();
  if (!std::isnan(low_)) return {field.format_value(low_), field.format_value(high_)};
  std::vector<std::string> labels;
  for (LabelId label = 0; label + 1 < std::ssize(counts_); ++label)
    labels.push_back(truncate_for_display(ensemble_->get_labels()[label].text));
  return labels;
}

}  // namespace cellfill
