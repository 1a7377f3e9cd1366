#include "io/sql/table_snapshot.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstring>

#include "cellfill/error.h"
#include "io/arrow/decimal.h"
#include "io/arrow/values.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

constexpr std::size_t kSnapshotBatchCellCount = 1 << 20;
constexpr std::size_t kSnapshotChunkBytes = 1 << 20;
constexpr std::size_t kMaxExactNumberLength = 15;  // A double holds any number of this many digits.
constexpr unsigned char kLongValueMark = 255;      // In place of a length: 32 bits of one follow.

void append_value(std::string& bytes, const SqlValue& value) {
  const auto length = static_cast<std::uint32_t>(value.text.size());
  bytes += static_cast<char>(value.type);
  bytes += static_cast<char>(std::min<std::uint32_t>(length, kLongValueMark));
  if (length >= kLongValueMark) bytes.append(reinterpret_cast<const char*>(&length), sizeof length);
  bytes += value.text;
}

std::string format_select_statement(const SqlTable& table, std::size_t max_row_count) {
  std::vector<std::string> expressions;
  for (const SqlColumn& column : table.columns)
    expressions.push_back(column.format_read_expression());
  if (!table.key.empty()) expressions.push_back(table.format_key_expression());
  return fmt::format("SELECT {} FROM {} t {} LIMIT {}", fmt::join(expressions, ", "), table.quote(),
                     table.order_clause, max_row_count);
}

std::string get_storage_format(const SqlColumn& column) {
  return column.arrow_format.empty() ? "u" : column.arrow_format;
}

}  // namespace

TableSnapshot::TableSnapshot(Connection& connection, SqlTable table, std::size_t max_row_count)
    : table_(std::move(table)),
      is_sqlite_(connection.is_sqlite()),
      contents_(table_.columns.size()) {
  SnapshotBuilder builder;
  std::string chunk;
  connection.execute(format_select_statement(table_, max_row_count), {}, [&](SqlRow row) {
    for (std::size_t c = 0; c < contents_.size(); ++c)
      is_sqlite_ ? observe_sqlite_value(row[c], c) : observe_postgresql_value(row[c], c);
    row_offsets_.push_back(builder.size() + chunk.size());
    for (const SqlValue& value : row) append_value(chunk, value);
    if (chunk.size() < kSnapshotChunkBytes) return;
    builder.append(chunk);
    chunk.clear();
  });
  builder.append(chunk);
  bytes_ = std::move(builder).finish();
  for (std::size_t c = 0; c < contents_.size(); ++c) {
    const ColumnContents& contents = contents_[c];
    std::string& format = table_.columns[c].arrow_format;
    if (contents.has_blob) {
      format.clear();
    } else if (contents.needs_text || (contents.has_real && contents.has_wide_integer)) {
      format = "u";
    } else if (contents.has_number) {
      format = contents.has_real ? "g" : "l";
    }
  }
}

void TableSnapshot::observe_sqlite_value(const SqlValue& value, std::size_t column) {
  using enum SqlValue::Type;
  ColumnContents& contents = contents_[column];
  contents.has_null |= value.type == null;
  contents.has_number |= value.type == integer || value.type == real;
  contents.has_real |= value.type == real;
  contents.has_blob |= value.type == blob;
  contents.has_wide_integer |= value.type == integer && value.text.size() > kMaxExactNumberLength;
  if (value.type != text || value.text.empty()) return;
  contents.needs_text = true;
  if (find_invalid_utf8(value.text) == std::string_view::npos) return;
  throw Error({"", fmt::format("table {}, row {}, column {}", quote_text(table_.display_name),
                               row_offsets_.size(), quote_text(table_.columns[column].name))},
              "this is not UTF-8 text.", "Import the table again, converted to UTF-8.");
}

// Arrow has no infinite date, no date before the year 1, and no decimal that is NaN.
void TableSnapshot::observe_postgresql_value(const SqlValue& value, std::size_t column) {
  const std::string_view text = value.text;
  const SqlColumn& declared = table_.columns[column];
  if (text.empty() || declared.arrow_format.empty()) return;
  bool& needs_text = contents_[column].needs_text;
  if (declared.arrow_format[0] == 't') {
    needs_text |= !is_digit(text.back()) || text.starts_with("24:") ||
                  (declared.arrow_format[1] != 't' && text[4] != '-');
  } else if (declared.arrow_format[0] == 'd') {
    needs_text |= !is_digit(text.back());
  } else if (text.size() > kMaxExactNumberLength && declared.cast_type == "numeric") {
    needs_text |= !is_exact_as_double(text);
  }
}

void TableSnapshot::read_row(std::size_t row, std::vector<SqlValue>& values) const {
  values.resize(contents_.size() + (table_.key.empty() ? 0 : 1));
  const char* cursor = bytes_->data() + row_offsets_[row];
  for (SqlValue& value : values) {
    value.type = static_cast<SqlValue::Type>(*cursor++);
    std::uint32_t length = static_cast<unsigned char>(*cursor++);
    if (length == kLongValueMark) {
      std::memcpy(&length, cursor, sizeof length);
      cursor += sizeof length;
    }
    value.text = {cursor, length};
    cursor += length;
  }
  page_releaser_.record_read(bytes_, cursor - bytes_->data() - row_offsets_[row]);
}

Shared<ArrowSchema> TableSnapshot::get_schema() const {
  std::vector<Shared<ArrowSchema>> fields;
  for (const SqlColumn& column : table_.columns)
    fields.push_back(make_field(column.name, get_storage_format(column)));
  return make_schema(std::move(fields), nullptr);
}

std::size_t TableSnapshot::get_batch_row_count() const {
  return (kSnapshotBatchCellCount / contents_.size()) + 1;
}

std::vector<std::size_t> TableSnapshot::get_batch_sizes() const {
  std::vector<std::size_t> sizes;
  for (std::size_t first = 0; first < row_offsets_.size(); first += get_batch_row_count())
    sizes.push_back(std::min(get_batch_row_count(), row_offsets_.size() - first));
  return sizes;
}

Shared<ArrowArray> TableSnapshot::read_batch(std::size_t batch) const {
  std::vector<ArrowType> types;
  std::vector<ArrayBuilder> builders;
  for (const SqlColumn& column : table_.columns)
    builders.emplace_back(types.emplace_back(get_storage_format(column)));
  const std::size_t begin = batch * get_batch_row_count();
  const std::size_t end = std::min(row_offsets_.size(), begin + get_batch_row_count());
  std::vector<SqlValue> values;
  for (std::size_t row = begin; row < end; ++row) {
    read_row(row, values);
    for (std::size_t c = 0; c < builders.size(); ++c) {
      auto [type, text] = values[c];
      // SQLite's CSV import writes an empty string, and never a null, for an empty field.
      if (type == SqlValue::Type::null || (text.empty() && is_sqlite_ && !contents_[c].has_null)) {
        builders[c].add(std::nullopt);
      } else if (type == SqlValue::Type::blob) {
        const std::span bytes(reinterpret_cast<const unsigned char*>(text.data()), text.size());
        builders[c].add(fmt::format("\\x{:02x}", fmt::join(bytes, "")));
      } else if (types[c].is_string()) {
        builders[c].add(text);
      } else {
        if (text.ends_with("+00") && is_temporal(types[c].get_physical_type()))
          text.remove_suffix(3);
        const auto bytes = text.empty() ? std::nullopt : types[c].encode(text);
        if (!bytes && !text.empty()) {
          throw Error(fmt::format("{} in column {} is outside the range of its type.",
                                  quote_text(text), quote_text(table_.columns[c].name)),
                      "Read a view that casts the column to text.");
        }
        builders[c].add(bytes);
      }
    }
  }
  std::vector<Shared<ArrowArray>> arrays;
  for (ArrayBuilder& builder : builders) arrays.push_back(std::move(builder).finish());
  return make_array(static_cast<std::int64_t>(end - begin), {""}, std::move(arrays));
}

}  // namespace cellfill
