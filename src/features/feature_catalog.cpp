#include "features/feature_catalog.h"

#include <chrono>
#include <ranges>

#include "base/parallel.h"
#include "base/random.h"
#include "table/label_encoder.h"
#include "table/row_order.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

struct CatalogParameters {
  std::size_t sample_row_count = 2500;  // Enough to rank features and to estimate skewness.
  std::size_t rows_per_bin = 20;        // Smaller bins have noisy target means.
  // Only frequent categories get a one-hot feature, since each adds a dimension to every model.
  std::size_t max_category_count = 14;
  std::size_t min_category_row_count = 3;
  std::size_t category_frequency_divisor = 100;  // A category covers at least 1% of the rows.
  // A column with more distinct values than this is treated as free text, and gets word features.
  std::size_t free_text_label_count = 50;
  std::size_t max_word_count = 24;
  // A word that is rarer or more frequent than this does not separate rows.
  std::size_t min_word_occurrence_count = 8;
  double max_word_frequency = 0.9;
  double min_skewness_reduction = 0.2;  // A smaller gain does not justify a transform.
  double log_skewness_bonus = 0.3;      // A logarithm also turns products into sums.
  double zero_shift_fraction = 0.1;     // Of the mean. It keeps the logarithm of 0 finite.
};
constexpr CatalogParameters kCatalog;

// These two are part of the stored feature definition.
constexpr std::size_t kMaxWordFeatureBytes = 200;  // The prefix of a cell that is tokenized.
constexpr double kMinShiftedValue = 1e-12;

// The result is valid until the thread's next call.
const std::vector<ValueHash>& hash_cell_words(std::string_view text) {
  // The features of one cell are computed consecutively, so a cache of one entry suffices.
  thread_local std::string cached_text;
  thread_local std::vector<ValueHash> hashes;
  text = text.substr(0, kMaxWordFeatureBytes);
  if (text == cached_text) return hashes;
  cached_text = text;
  hashes.clear();
  const std::string normalized = normalize_text(text);
  for (const Word word : tokenize_words(normalized))
    hashes.push_back(hash_text(word.get_text(normalized)));
  return hashes;
}

double compute_absolute_skewness(const Feature& feature, std::vector<double> values) {
  for (double& value : values) value = feature.transform_value(value);
  const double mean = compute_mean(values);
  const double stddev = compute_stddev(values);
  double sum = 0;
  for (const double value : values) sum += square(value - mean) * (value - mean);
  return std::abs(divide_or_zero(sum, values.size())) / (stddev * stddev * stddev);
}

// Returns `feature` with the power transform that minimizes its skewness.
Feature select_transform(Feature feature, const Column& column, std::span<const RowIndex> rows) {
  std::vector<double> values;
  double min_value = kInfinity;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    min_value = std::min(min_value, column.get_number(rows[i]));
    if (i % ((rows.size() / kCatalog.sample_row_count) + 1) == 0)
      values.push_back(column.get_number(rows[i]));
  }
  if (min_value < 0 || column.get_field().kind == LogicalType::date) return feature;
  Feature best_feature = feature;
  double best_skewness =
      compute_absolute_skewness(feature, values) - kCatalog.min_skewness_reduction;
  feature.shift = min_value > 0 ? 0 : -kCatalog.zero_shift_fraction * compute_mean(values);
  for (const double power : {0.5, 0.0}) {
    feature.power = power;
    const double skewness = compute_absolute_skewness(feature, values) -
                            (power == 0 && min_value > 0 ? kCatalog.log_skewness_bonus : 0);
    if (skewness >= best_skewness) continue;
    best_feature = feature;
    best_skewness = skewness;
  }
  return best_feature;
}

std::vector<ValueHash> find_frequent_words(const Column& column,
                                           std::span<const RowIndex> sample_rows) {
  HashMap<std::uint32_t> counts;
  for (const RowIndex row : sample_rows) {
    for (const ValueHash key : hash_cell_words(column.get_text(row))) ++counts[key];
  }
  std::vector<std::pair<std::uint32_t, ValueHash>> frequent_words;
  for (const auto& [key, count] : counts) {
    if (count >= kCatalog.min_word_occurrence_count &&
        divide_or_zero(count, sample_rows.size()) < kCatalog.max_word_frequency)
      frequent_words.emplace_back(count, key);
  }
  keep_top_k(frequent_words, kCatalog.max_word_count, std::greater());
  return {std::from_range, std::views::values(frequent_words)};
}

FeatureCatalog::Entry create_catalog_entry(const Column& column, std::uint32_t column_index,
                                           std::span<const RowIndex> sample_rows) {
  using enum Feature::Encoding;
  FeatureCatalog::Entry entry;
  const auto add_feature = [&](Feature::Encoding encoding, ValueHash key = 0) {
    entry.features.push_back({.column = column_index, .encoding = encoding, .key = key});
  };
  const Field& field = column.get_field();
  const std::vector<RowIndex> rows = column.get_observed_rows();
  const LabelEncoder labels(column, rows);
  if (labels.size() < 2) return entry;
  if (field.is_numeric()) {
    entry.features.push_back(select_transform({.column = column_index}, column, rows));
    if (!field.date_format) return entry;
    if (field.date_format->has('d')) add_feature(weekday);
    add_feature(month);
    if (field.step < kSecondsPerDay) add_feature(hour);
    return entry;
  }
  const std::size_t category_count =
      labels.size() == 2 ? 1 : std::min(kCatalog.max_category_count, labels.size());
  const std::size_t min_row_count =
      std::max(kCatalog.min_category_row_count, rows.size() / kCatalog.category_frequency_divisor);
  for (LabelId label = 0; std::cmp_less(label, category_count); ++label) {
    if (labels[label].count < min_row_count) break;
    add_feature(one_hot, labels[label].key);
  }
  entry.is_high_cardinality = labels.size() > kCatalog.max_category_count && labels[0].count > 1;
  if (labels.size() > kCatalog.free_text_label_count) {
    for (const ValueHash key : find_frequent_words(column, sample_rows)) add_feature(word, key);
  }
  return entry;
}

std::vector<std::uint8_t> assign_quantile_bins(const std::vector<double>& values) {
  std::vector<double> sorted = values;
  std::erase_if(sorted, [](double value) { return std::isnan(value); });
  std::ranges::sort(sorted);
  const std::size_t bin_count = std::clamp<std::size_t>(sorted.size() / kCatalog.rows_per_bin, 2,
                                                        FeatureCatalog::kMaxBinCount);
  std::vector<std::uint8_t> bins;
  for (const double value : values) {
    const auto [first, last] = std::ranges::equal_range(sorted, value);
    const auto midrank = static_cast<std::size_t>((first - sorted.begin()) + ((last - first) / 2));
    bins.push_back(std::isnan(value)
                       ? FeatureCatalog::kMissingBin
                       : static_cast<std::uint8_t>(midrank * bin_count / sorted.size()));
  }
  return bins;
}

}  // namespace

double Feature::compute_value(const Table& table, RowIndex row) const {
  if (encoding == Encoding::position) return static_cast<double>(table.positions[row]);
  const Column& cells = table[column];
  if (encoding == Encoding::number) return cells.get_number(row);
  if (!cells.is_observed(row)) return kNaN;
  if (encoding == Encoding::one_hot) return cells.get_key(row) == key ? 1 : 0;
  if (encoding == Encoding::random_code) return Random(cells.get_key(row) + key).next_uniform();
  if (encoding == Encoding::word)
    return std::ranges::contains(hash_cell_words(cells.get_text(row)), key) ? 1 : 0;
  if (encoding == Encoding::month) return ((get_month_index(cells.get_number(row)) % 12) + 12) % 12;
  const double days = cells.get_number(row) / kSecondsPerDay;
  if (encoding == Encoding::hour) return 24 * (days - std::floor(days));
  return std::chrono::weekday(
             std::chrono::sys_days(std::chrono::days(std::lround(std::floor(days)))))
      .iso_encoding();
}

double Feature::transform_value(double value) const {
  if (power == 1 || std::isnan(value)) return value;
  value = value > shift ? value - shift : kMinShiftedValue;
  return power == 0 ? std::log(value) : std::sqrt(value);
}

double Feature::inverse_transform_value(double mean, double variance) const {
  if (power == 1) return mean;
  return shift +
         (power == 0 ? std::exp(mean + (variance / 2)) : square(std::max(0.0, mean)) + variance);
}

void Feature::validate(const Schema& schema) const {
  check_model(column < schema.size() && encoding <= Encoding::position);
  if (encoding >= Encoding::month && encoding <= Encoding::hour)
    check_model(schema[column].is_numeric());
}

FeatureCatalog::FeatureCatalog(const Table& table, bool use_order)
    : columns(table.get_column_count()),
      sample_rows(Random(0).sample(make_index_range<RowIndex>(table.get_row_count()),
                                   kCatalog.sample_row_count)) {
  parallel_for(table.get_column_count(), [&](std::size_t column_index) {
    const Column& column = table[column_index];
    Entry& entry = columns[column_index];
    entry = create_catalog_entry(column, static_cast<std::uint32_t>(column_index), sample_rows);
    entry.is_autocorrelated = use_order && is_autocorrelated(column);
    std::vector<std::vector<double>> values(entry.features.size());
    for (const RowIndex row : sample_rows) {
      for (std::size_t i = 0; i < values.size(); ++i)
        values[i].push_back(entry.features[i].compute_value(table, row));
    }
    for (const auto& feature_values : values)
      entry.bins.push_back(assign_quantile_bins(feature_values));
  });
}

}  // namespace cellfill
