#include "api/dataset.h"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "api/config_checks.h"
#include "api/lookup_options.h"
#include "base/option_marks.h"
#include "base/option_text.h"
#include "base/parallel.h"
#include "base/random.h"
#include "cellfill/error.h"
#include "features/series_detection.h"
#include "predictor/learner.h"
#include "table/mixed_units.h"
#include "table/schema_inference.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

struct SamplingParameters {
  // Training time grows with the sample, and accuracy barely improves beyond this.
  std::size_t max_row_count = 100'000;
  // Bounds memory, so a wide table gets fewer rows.
  std::size_t max_cell_count = 10'000'000;
  // Rows are sampled in consecutive runs, so that row order stays usable.
  std::size_t run_length = 500;
  // Bounds the rows that are added for rare values, over all columns.
  std::size_t max_rare_row_count = 10'000;
  // A value with fewer rows than this in the sample is rare.
  std::uint32_t min_rows_per_value = 3;
  std::size_t min_row_count = 5000;  // Even for the widest table, and enough to detect drift.
};
constexpr SamplingParameters kSampling;

constexpr std::size_t kDatasetBatchCellCount = 500'000;

std::vector<std::size_t> make_position_range(std::size_t begin, std::size_t end) {
  std::vector<std::size_t> positions(end - begin);
  std::ranges::iota(positions, begin);
  return positions;
}

std::size_t get_sample_row_count(std::size_t column_count) {
  return std::clamp(kSampling.max_cell_count / (column_count + 1), kSampling.min_row_count,
                    kSampling.max_row_count);
}

std::vector<std::size_t> sample_positions(std::size_t rows, std::size_t max_row_count,
                                          std::uint64_t seed) {
  if (rows <= max_row_count) return make_index_range(rows);
  std::vector<std::size_t> positions;
  for (const std::size_t run : Random(seed).sample(make_index_range(rows / kSampling.run_length),
                                                   max_row_count / kSampling.run_length)) {
    std::ranges::copy(
        make_position_range(run * kSampling.run_length, (run + 1) * kSampling.run_length),
        std::back_inserter(positions));
  }
  return positions;
}

// Whether `column_name` is `name` in any letter case, or a numbered repeat of it: "name (2)".
bool matches_name(std::string_view column_name, std::string_view name) {
  const std::string normalized = normalize_text(column_name);
  const std::string prefix = normalize_text(name);
  if (!normalized.starts_with(prefix)) return false;
  const std::string_view suffix = std::string_view(normalized).substr(prefix.size());
  return suffix.empty() ||
         (suffix.size() > 3 && suffix.starts_with(" (") && suffix.ends_with(')') &&
          std::ranges::all_of(suffix.substr(2, suffix.size() - 3), is_digit));
}

bool is_ignored(const TableOptions& table, const std::string& column_name) {
  return std::ranges::any_of(
      table.ignore, [&](const std::string& name) { return matches_name(column_name, name); });
}

// Replaces the formats of `field`, and rewrites its sentinels so that they keep their values.
void set_value_format(Field& field, std::optional<NumberFormat> number_format,
                      std::optional<DateFormat> date_format) {
  const Field previous_field = field;
  field.number_format = std::move(number_format);
  field.date_format = std::move(date_format);
  field.other_date_formats.clear();
  field.unit_factors.clear();
  for (std::string& sentinel : field.sentinels) {
    const double value = previous_field.parse(sentinel);
    if (!std::isnan(value) && field.has_numbers() && field.parse(sentinel) != value)
      sentinel = normalize_text(field.format_value(value));
  }
}

void add_long_text_notes(const RawTable& table, std::vector<std::string>& notes) {
  for (std::size_t c = 0; c < table.columns.size(); ++c) {
    if (std::ranges::max(table.columns[c].texts, {}, &std::string::size).size() <= kMaxTextBytes)
      continue;
    notes.push_back(fmt::format("{}: only the first {} bytes of each cell are used for prediction.",
                                truncate_for_display(table.names[c]),
                                fmt::group_digits(kMaxTextBytes)));
  }
}

}  // namespace

Dataset::Dataset(std::shared_ptr<const TableReader> reader, const TableOptions& table,
                 const FillOptions& options, bool considers_complete_columns)
    : reader_(std::move(reader)),
      names_(reader_->get_column_names()),
      input_rows_(make_index_range(reader_->get_row_count())),
      notes_(reader_->get_notes()) {
  for (const std::string& name : options.columns) {
    if (options.adds_columns() &&
        !std::ranges::contains(names_, normalize_text(name), normalize_text)) {
      names_.push_back(name);
      notes_.push_back("Added the column " + quote_text(name) +
                       ". Its values are untested, as none was known.");
    }
  }
  check_policy_columns(table, options, names_);
  check_configured_columns(table, options, names_);
  input_columns_ = make_index_range(names_.size());
  std::erase_if(input_columns_, [&](std::size_t c) {
    return c < reader_->get_column_names().size() && !reader_->is_column_usable(c);
  });
  for (const std::string& name : table.ignore) {
    // Throws if no column has the name.
    if (!std::ranges::contains(names_, normalize_text(name), normalize_text))
      find_column(names_, name, "--ignore");
  }
  std::erase_if(input_columns_, [&](std::size_t c) { return is_ignored(table, names_[c]); });

  std::vector<std::size_t> positions =
      sample_positions(get_row_count(), get_sample_row_count(input_columns_.size()), options.seed);
  RawTable raw = read_raw_table(positions, make_index_range(input_columns_.size()));
  Inference inference = infer_schema(raw, table, names_);
  schema_ = std::move(inference.schema);
  check_policy_tolerances(options, schema_);
  check_key_columns(table, options, reader_->get_column_names(), schema_);
  for (std::size_t c = 0;
       c < schema_.size() && input_columns_[c] < reader_->get_column_names().size(); ++c)
    schema_[c].storage = reader_->get_physical_type(input_columns_[c]);
  notes_.append_range(inference.notes);
  add_long_text_notes(raw, notes_);
  sample_ = Table(schema_, std::move(raw), std::move(positions));
  if (options.use_order) find_series(options, considers_complete_columns);
}

Dataset::Dataset(std::shared_ptr<const TableReader> reader, const TableOptions& table,
                 const std::string& order_by, std::span<const std::string> group_by, Schema schema)
    : reader_(std::move(reader)),
      names_(reader_->get_column_names()),
      input_rows_(make_index_range(reader_->get_row_count())),
      schema_(std::move(schema)),
      notes_(reader_->get_notes()) {
  for (const Field& field : schema_) {
    if (is_ignored(table, field.name)) {
      input_columns_.push_back(kAbsent);
    } else if ((field.kind == LogicalType::empty || reader_->get_traits().may_omit_null_columns) &&
               !std::ranges::contains(names_, normalize_text(field.name), normalize_text)) {
      input_columns_.push_back(names_.size());
      names_.push_back(field.name);
    } else {
      try {
        input_columns_.push_back(find_column(reader_->get_column_names(), field.name, "the model"));
      } catch (const Error& error) {
        throw Error(get_marked_finding(error),
                    get_marked_remedy(error) + " To go without it, add " + cite_option("--ignore") +
                        ' ' + quote_text(field.name) + '.');
      }
    }
  }
  adapt_value_formats(table);
  if (!order_by.empty() && !is_ignored(table, order_by))
    series_key_.time_column = find_key_column(order_by, "--order-by");
  for (const std::string& name : group_by) {
    if (!is_ignored(table, name))
      series_key_.group_columns.push_back(find_key_column(name, "--group-by"));
  }
  if (!series_key_.empty()) sort_rows();
}

// A numeric column's format may differ between this input and the model's training table.
void Dataset::adapt_value_formats(const TableOptions& table) {
  const std::vector<std::size_t> positions =
      make_position_range(0, std::min(get_row_count(), 2 * kSampling.run_length));
  for (std::size_t c = 0; c < schema_.size(); ++c) {
    Field& field = schema_[c];
    if (!field.is_numeric() || input_columns_[c] >= reader_->get_column_names().size()) {
      add_missing_tokens(field, table);
      continue;
    }
    const RawTable raw = read_raw_table(positions, {&c, 1});
    add_missing_tokens(field, table, raw.columns[0].texts);
    const PhysicalType storage = reader_->get_physical_type(input_columns_[c]);
    if (field.number_format &&
        (storage == PhysicalType::integer || storage == PhysicalType::number)) {
      set_value_format(field,
                       NumberFormat{.max_decimals = field.number_format->max_decimals,
                                    .significant_digits = field.number_format->significant_digits},
                       std::nullopt);
      continue;
    }
    const auto count_parse_failures = [&](const Field& parser) {
      return std::ranges::count_if(raw.columns[0].texts, [&](const std::string& text) {
        return !field.is_missing(text) && std::isnan(parser.parse(text)) &&
               !parser.is_censored(text);
      });
    };
    if (field.number_format && count_parse_failures(field) > 0) {
      std::vector<ValueCount> cells;
      for (const std::string& text : raw.columns[0].texts) cells.push_back({trim(text), 1});
      add_unit_factors(field, cells);
    }
    if (count_parse_failures(field) == 0) continue;
    const Inference local_inference = infer_schema(raw, {}, raw.names);
    const Field& local = local_inference.schema[0];
    // The local format would read its numbers on another scale than the model's.
    const bool has_other_unit =
        !local.unit_factors.empty() ||
        (local.number_format && !local.number_format->suffix.empty() &&
         field.unit_factors.contains(normalize_text(local.number_format->suffix)));
    if (local.date_format.has_value() != field.date_format.has_value() || has_other_unit ||
        count_parse_failures(local) >= count_parse_failures(field)) {
      notes_.push_back(
          truncate_for_display(field.name) +
          ": some cells are not written as in the model's table, and count as unknown.");
      continue;
    }
    const int decimals = field.number_format ? field.number_format->max_decimals : 0;
    set_value_format(field, local.number_format, local.date_format);
    field.other_date_formats = local.other_date_formats;
    if (field.number_format)
      field.number_format->max_decimals = std::max(decimals, field.number_format->max_decimals);
  }
}

std::size_t Dataset::find_key_column(const std::string& name, std::string_view option) const {
  const auto column =
      std::ranges::find(input_columns_, find_column(reader_->get_column_names(), name, option));
  if (column == input_columns_.end()) {
    throw UsageError(
        quote_text(name) + " is given to " + cite_option(option) + ", but is ignored or nested.",
        "Name another column.");
  }
  return column - input_columns_.begin();
}

void Dataset::find_series(const FillOptions& options, bool considers_complete_columns) {
  SeriesKey given_key;
  if (!options.order_by.empty())
    given_key.time_column = find_key_column(options.order_by, "--order-by");
  for (const std::string& name : options.group_by)
    given_key.group_columns.push_back(find_key_column(name, "--group-by"));
  std::vector<std::size_t> targets = find_columns(options.columns);
  if (!considers_complete_columns)
    std::erase_if(targets,
                  [&](std::size_t column) { return sample_[column].get_null_rows().empty(); });

  const SeriesDetection detection = detect_series(sample_, targets, given_key);
  sample_.series_key = series_key_ = detection.key;
  if (detection.needs_sort || !given_key.empty()) sort_rows(detection.finer_time_columns);
  if (is_reordered_) sample_ = read_typed_table(sample_.positions);
  if (series_key_.group_columns != given_key.group_columns ||
      series_key_.time_column != given_key.time_column)
    notes_.push_back(describe_series(schema_, detection));
}

void Dataset::sort_rows(std::span<const std::size_t> finer_time_columns) {
  std::vector<std::size_t> columns = series_key_.group_columns;
  SeriesKey key{make_index_range(columns.size())};
  if (series_key_.time_column) {
    key.time_column = columns.size();
    columns.push_back(*series_key_.time_column);
  }
  std::vector<std::size_t> finer_indices;
  for (const std::size_t column : finer_time_columns) {
    finer_indices.push_back(columns.size());
    columns.push_back(column);
  }
  const Table keys = read_columns(columns);
  input_rows_.assign_range(sort_rows_by_series(keys, key, finer_indices));
  is_reordered_ = !std::ranges::is_sorted(input_rows_);
}

Table Dataset::read_columns(std::span<const std::size_t> columns) const {
  Schema schema;
  for (const std::size_t column : columns) schema.push_back(schema_[column]);
  return Table(schema, read_raw_table(make_index_range(get_row_count()), columns));
}

RawTable Dataset::read_raw_table(std::span<const std::size_t> positions,
                                 std::span<const std::size_t> columns) const {
  std::vector<std::size_t> rows;
  for (const std::size_t position : positions) rows.push_back(input_rows_[position]);
  std::vector<std::size_t> present;
  for (const std::size_t column : columns) {
    if (input_columns_[column] < reader_->get_column_names().size())
      present.push_back(input_columns_[column]);
  }
  RawTable raw = reader_->read_table(rows, present);
  for (std::ptrdiff_t i = 0; i < std::ssize(columns); ++i) {
    const std::size_t column = input_columns_[columns[i]];
    if (column < reader_->get_column_names().size()) continue;
    raw.names.insert(raw.names.begin() + i, column == kAbsent ? "" : names_[column]);
    raw.columns.insert(raw.columns.begin() + i,
                       {.texts = {"", std::string(kReadOnlyCellSentinel)},
                        .ids = std::vector<std::uint32_t>(rows.size(), column == kAbsent ? 1 : 0)});
  }
  return raw;
}

Table Dataset::read_typed_table(std::vector<std::size_t> positions) const {
  RawTable raw = read_raw_table(positions, make_index_range(input_columns_.size()));
  Table table(schema_, std::move(raw), std::move(positions));
  table.series_key = series_key_;
  return table;
}

void Dataset::scan_rows(std::span<const std::size_t> columns,
                        const std::function<void(const Table&)>& visit) const {
  Schema schema;
  for (const std::size_t column : columns) schema.push_back(schema_[column]);
  const std::size_t rows_per_table = (kDatasetBatchCellCount / (columns.size() + 1)) + 1;
  const std::size_t rows_per_group = rows_per_table * get_thread_count();
  for (std::size_t first = 0; first < get_row_count(); first += rows_per_group) {
    const std::size_t count = std::min(rows_per_group, get_row_count() - first);
    std::vector<Table> tables((count + rows_per_table - 1) / rows_per_table);
    parallel_chunks(count, rows_per_table, [&](std::size_t begin, std::size_t end) {
      std::vector<std::size_t> positions = make_position_range(first + begin, first + end);
      RawTable raw = read_raw_table(positions, columns);
      tables[begin / rows_per_table] = Table(schema, std::move(raw), std::move(positions));
    });
    for (const Table& table : tables) visit(table);
  }
}

Table Dataset::read_small_sample() const {
  return read_typed_table(sample_positions(get_row_count(), kSampling.min_row_count, 0));
}

Table Dataset::read_numbered_rows(const std::set<std::size_t>& row_numbers) const {
  std::vector<std::size_t> positions = make_index_range(get_row_count());
  std::erase_if(positions, [&](std::size_t position) {
    return !row_numbers.contains(reader_->get_row_number(input_rows_[position]));
  });
  return read_typed_table(std::move(positions));
}

Table Dataset::sample_with_rare_values(std::span<const std::size_t> columns) const {
  std::vector<std::size_t> categorical_columns;
  std::ranges::copy_if(columns, std::back_inserter(categorical_columns), [&](std::size_t c) {
    return schema_[c].kind >= LogicalType::category && schema_[c].kind <= LogicalType::code;
  });
  if (is_fully_sampled() || categorical_columns.empty()) return sample_;
  std::vector<HashMap<std::uint32_t>> counts(categorical_columns.size());
  for (std::size_t c = 0; c < categorical_columns.size(); ++c) {
    for (RowIndex row = 0; row < sample_.get_row_count(); ++row)
      ++counts[c][sample_[categorical_columns[c]].get_key(row)];
  }
  std::vector<std::vector<std::size_t>> rare_positions(categorical_columns.size());
  scan_rows(categorical_columns, [&](const Table& table) {
    parallel_for(categorical_columns.size(), [&](std::size_t c) {
      for (RowIndex row = 0;
           row < table.get_row_count() &&
           rare_positions[c].size() < kSampling.max_rare_row_count / categorical_columns.size();
           ++row) {
        std::uint32_t& count = counts[c][table[c].get_key(row)];
        if (count >= kSampling.min_rows_per_value || table[c].is_null(row) ||
            std::ranges::binary_search(sample_.positions, table.positions[row]))
          continue;
        ++count;
        rare_positions[c].push_back(table.positions[row]);
      }
    });
  });
  std::set<std::size_t> positions(sample_.positions.begin(), sample_.positions.end());
  for (const auto& column_positions : rare_positions)
    positions.insert(column_positions.begin(), column_positions.end());
  return positions.size() == sample_.get_row_count()
             ? sample_
             : read_typed_table({positions.begin(), positions.end()});
}

std::vector<std::size_t> Dataset::find_columns(std::span<const std::string> names) const {
  if (names.empty()) return make_index_range(input_columns_.size());
  std::set<std::size_t> result;
  for (const std::string& name : names) {
    const auto entry = std::ranges::find(input_columns_, find_column(names_, name, "--column"));
    if (entry == input_columns_.end())
      throw UsageError(quote_text(name) + " is given to " + cite_option("--column") +
                           ", but is ignored, nested or not in the model.",
                       "Name another column.");
    result.insert(entry - input_columns_.begin());
  }
  return {result.begin(), result.end()};
}

std::vector<std::size_t> Dataset::scan_for_missing_cells(
    std::span<const std::size_t> rows, std::span<const std::size_t> columns) const {
  std::vector<std::size_t> result;
  std::vector<std::size_t> present_columns;
  for (const std::size_t c : columns)
    (input_columns_[c] < reader_->get_column_names().size() ? present_columns : result)
        .push_back(c);
  std::vector<std::size_t> input_columns;
  for (const std::size_t c : present_columns) input_columns.push_back(input_columns_[c]);
  std::vector<std::uint8_t> has_missing_cell(present_columns.size());
  const auto check_blocks = [&](std::span<const CellBlock> blocks) {
    parallel_for(present_columns.size(), [&](std::size_t i) {
      const auto is_missing = [&](std::string_view text) {
        return schema_[present_columns[i]].is_missing(text) && text != kReadOnlyCellSentinel;
      };
      for (const CellBlock& block : blocks) {
        const std::size_t count = block.texts.size() / present_columns.size();
        if (has_missing_cell[i] == 0 &&
            std::ranges::any_of(std::span(block.texts).subspan(i * count, count), is_missing))
          has_missing_cell[i] = 1;
      }
    });
  };
  if (!present_columns.empty()) reader_->for_each_block(rows, input_columns, check_blocks);
  for (std::size_t i = 0; i < present_columns.size(); ++i) {
    if (has_missing_cell[i] != 0) result.push_back(present_columns[i]);
  }
  return result;
}

std::vector<std::size_t> Dataset::select_incomplete_columns(
    std::vector<std::size_t> columns) const {
  // A separator at the end of each line makes a column without a name or a value.
  std::erase_if(columns, [&](std::size_t c) {
    return schema_[c].kind == LogicalType::empty &&
           schema_[c].name == "column " + std::to_string(input_columns_[c] + 1);
  });
  const auto unresolved_columns = std::ranges::partition(columns, [&](std::size_t c) {
    return std::ranges::any_of(sample_[c].get_null_rows(),
                               [&](RowIndex row) { return sample_[c].is_missing(row); });
  });
  std::vector<std::size_t> result =
      is_fully_sampled()
          ? std::vector<std::size_t>()
          : scan_for_missing_cells(make_index_range(get_row_count()), unresolved_columns);
  result.insert(result.end(), columns.begin(), unresolved_columns.begin());
  std::ranges::sort(result);
  return result;
}

std::size_t Dataset::get_batch_size() const {
  return std::max(8 * kMaxRowDistance, kDatasetBatchCellCount / (input_columns_.size() + 1));
}

Dataset::Batch Dataset::read_batch(std::size_t index, std::span<const std::size_t> targets) const {
  const std::size_t begin = index * get_batch_size();
  const std::size_t end = std::min(get_row_count(), begin + get_batch_size());
  if (is_fully_sampled())
    return {sample_, static_cast<RowIndex>(begin), static_cast<RowIndex>(end)};
  const auto rows = std::span(input_rows_).subspan(begin, end - begin);
  const auto first_rows = rows.first(std::min(rows.size(), kSampling.run_length));
  if (scan_for_missing_cells(first_rows, targets).empty() &&
      scan_for_missing_cells(rows.subspan(first_rows.size()), targets).empty())
    return {{}, 0, static_cast<RowIndex>(rows.size())};
  const std::size_t first = begin - std::min(begin, kMaxRowDistance);
  return {read_typed_table(
              make_position_range(first, std::min(get_row_count(), end + kMaxRowDistance))),
          static_cast<RowIndex>(begin - first), static_cast<RowIndex>(end - first)};
}

}  // namespace cellfill
