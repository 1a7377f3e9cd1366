#include "io/conversion.h"

#include <set>
#include <utility>

#include "base/numeric.h"
#include "io/arrow/decimal.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

constexpr std::size_t kBatchCellCount = 1 << 20;
constexpr std::size_t kExactDigits = 15;  // The decimal digits that a double always preserves.

// The types to try for a column, in order of preference. The last one represents every value.
std::vector<OutputType> list_output_types(PhysicalType input_storage, const Field& field,
                                          const ConversionTarget& target) {
  const bool is_typed = input_storage != PhysicalType::unknown;
  PhysicalType storage = is_typed ? input_storage : select_physical_type(field);
  if (storage == PhysicalType::nested) return {{storage, "u"}};
  // Without a temporal type, a date keeps its input format.
  if (storage == PhysicalType::unknown || !target.has_types ||
      (!is_typed && is_temporal(storage) && !target.has_temporal_types))
    storage = PhysicalType::text;
  std::vector<OutputType> types;
  if (storage != PhysicalType::text) types.push_back({storage, get_arrow_format(storage)});
  if (storage == PhysicalType::integer) {
    if (is_typed && target.has_arrow_types)
      types.append_range(std::vector<OutputType>{{storage, "L"}, {storage, "d:38,0"}});
    types.push_back({PhysicalType::number, "g"});
  } else if (storage == PhysicalType::timestamp || storage == PhysicalType::time) {
    const bool prefers_nanoseconds = field.date_format && field.date_format->fraction_digits > 6;
    types.insert(prefers_nanoseconds ? types.begin() : types.end(),
                 {storage, storage == PhysicalType::time ? "ttn" : "tsn:"});
  }
  types.push_back({PhysicalType::text, "u"});
  return types;
}

std::optional<std::string> parse_untyped_cell(const Field& field, PhysicalType storage,
                                              std::string_view text) {
  if (is_temporal(storage) && text.contains(":60")) return std::nullopt;  // A leap second.
  const bool needs_format =
      field.has_numbers() &&
      (is_temporal(storage) || (field.number_format && field.number_format->decimal_mark != '.'));
  if (!needs_format && is_valid_text(storage, text)) return std::string(text);
  const double number = field.parse(text);
  if (std::isnan(number) ||
      (!is_temporal(storage) && count_significant_digits(text) > kExactDigits) ||
      !(field.is_numeric() || storage == PhysicalType::number))
    return std::nullopt;
  std::string plain = format_plain_text(storage, text, number);
  // Beyond 2^53, a double's integer digits differ from those of "1.1e17".
  if (storage == PhysicalType::integer && count_significant_digits(plain) > kExactDigits)
    return std::nullopt;
  return plain;
}

bool is_representable(const OutputType& type, std::string_view text, bool is_typed,
                      const ConversionTarget& target) {
  if (type.storage == PhysicalType::number) {
    return is_valid_text(type.storage, text) &&
           ((is_typed && !target.has_arrow_types) || is_exact_as_double(text));
  }
  if (!target.has_arrow_types) return is_valid_text(type.storage, text);
  return (type.storage != PhysicalType::integer || is_valid_text(PhysicalType::number, text)) &&
         type.arrow_type.encode(text).has_value();
}

}  // namespace

PhysicalType select_lossless_type(const Field& field, std::span<const std::string> texts) {
  const ConversionTarget target{.has_arrow_types = true};
  for (const OutputType& type : list_output_types(PhysicalType::unknown, field, target)) {
    const auto is_lossless = [&](const std::string& text) {
      return parse_untyped_cell(field, type.storage, text) &&
             is_representable(type, format_plain_text(type.storage, text, field.parse(text)),
                              /*is_typed=*/false, target);
    };
    // A writer derives the Arrow format from the physical type alone.
    if (type.format == get_arrow_format(type.storage) && std::ranges::all_of(texts, is_lossless))
      return type.storage;
  }
  return PhysicalType::text;
}

RowConverter::RowConverter(const TableReader& reader, const TablePatch& patch,
                           const ConversionTarget& target)
    : reader_(reader),
      patch_(patch),
      input_traits_(reader.get_traits()),
      target_(target),
      input_columns_(make_index_range(reader.get_column_names().size())) {
  const std::size_t input_count = input_columns_.size();
  for (std::size_t c = 0; c < patch.schema.size(); ++c) {
    types_.push_back(
        list_output_types(c < input_count ? reader.get_physical_type(c) : PhysicalType::unknown,
                          patch.schema[c], target));
  }
  select_types();
  for (const std::size_t c : patch.column_order) {
    output_columns_.push_back(
        {c < input_count ? reader.get_column_names()[c] : patch.added_columns[c - input_count].name,
         types_[c].front()});
  }
}

std::vector<std::vector<RowConverter::Value>> RowConverter::read_rows() {
  std::vector<std::size_t> rows(std::min(reader_.get_row_count() - next_row_,
                                         (kBatchCellCount / (output_columns_.size() + 1)) + 1));
  std::ranges::iota(rows, std::exchange(next_row_, next_row_ + rows.size()));
  patched_cells_ = patch_.take_cells(next_row_);
  std::span<const CellPatch> remaining(patched_cells_);
  const CellBlock block = reader_.read_cells(rows, input_columns_);
  std::vector<std::vector<Value>> values(rows.size());
  std::vector<const CellPatch*> cells_by_column(types_.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (const CellPatch& cell : take_row(remaining, rows[i])) cells_by_column[cell.column] = &cell;
    values[i].reserve(types_.size());
    for (const std::size_t c : patch_.column_order) {
      if (const CellPatch* cell = std::exchange(cells_by_column[c], nullptr)) {
        values[i].push_back({target_.format_patched_cell != nullptr
                                 ? target_.format_patched_cell(*cell)
                                 : cell->format_plain(types_[c].front().storage),
                             cell->is_highlighted, &cell->note});
      } else if (c < input_columns_.size()) {
        // select_types() has checked each cell.
        // NOLINTNEXTLINE(bugprone-unchecked-optional-access)
        values[i].push_back({convert_cell(c, block.texts[(c * rows.size()) + i]).value()});
      } else {
        values[i].push_back({patch_.added_columns[c - input_columns_.size()].default_text});
      }
    }
  }
  return values;
}

std::optional<std::string> RowConverter::convert_cell(std::size_t column,
                                                      std::string_view text) const {
  if (text == kReadOnlyCellSentinel && input_traits_.has_arrow_types)
    throw_instant_out_of_range(reader_.get_column_names()[column]);
  if (text.empty() || text == kReadOnlyCellSentinel) return "";
  const OutputType& type = types_[column].front();
  if (type.storage == PhysicalType::text || type.storage == PhysicalType::nested) {
    return std::string(input_traits_.escapes_strings ? text : escape_string(text));
  }
  text = trim(text);
  const Field& field = patch_.schema[column];
  if (field.is_missing(text)) return "";
  // The JSON and sheet writers fall back to text for a single cell, such as an infinity.
  if (input_traits_.has_arrow_types && type.storage == PhysicalType::number)
    return std::string(text);
  const bool is_typed = reader_.get_physical_type(column) != PhysicalType::unknown;
  auto plain = is_typed ? std::string(text) : parse_untyped_cell(field, type.storage, text);
  return plain && is_representable(type, *plain, is_typed, target_) ? plain : std::nullopt;
}

void RowConverter::select_types() {
  std::vector<std::size_t> pending = input_columns_;
  while (true) {
    std::erase_if(pending, [&](std::size_t c) { return types_[c].size() == 1; });
    if (pending.empty()) return;
    std::set<std::size_t> rejected;
    reader_.for_each_block(
        make_index_range(reader_.get_row_count()), pending,
        [&](std::span<const CellBlock> blocks) {
          for (const CellBlock& block : blocks) {
            for (std::size_t i = 0; i < block.texts.size(); ++i) {
              const std::size_t column = pending[i * pending.size() / block.texts.size()];
              if (!convert_cell(column, block.texts[i])) rejected.insert(column);
            }
          }
        },
        /*masks_excluded=*/false);
    pending.assign_range(rejected);
    for (const std::size_t column : pending) types_[column].erase(types_[column].begin());
  }
}

}  // namespace cellfill
