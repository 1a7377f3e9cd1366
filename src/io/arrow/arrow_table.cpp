#include "io/arrow/arrow_table.h"

#include <algorithm>

#include "cellfill/error.h"
#include "io/parquet/parquet_format.h"

namespace cellfill {
namespace {

constexpr std::size_t kMaxCachedCellCount = 30'000'000;
constexpr std::size_t kResolutionSampleRowCount = 100'000;
constexpr std::size_t kMaxRowCount = 2'000'000'000;

}  // namespace

ArrowType get_value_type(const ArrowSchema& field) {
  return ArrowType(field.dictionary != nullptr ? *field.dictionary : field);
}

Shared<ArrowArray> slice_array(const Shared<ArrowArray>& array, const ArrowArray& batch) {
  if (batch.offset == 0 && array->length == batch.length) return array;
  const auto slice = std::make_shared<std::pair<ArrowArray, Shared<ArrowArray>>>(*array, array);
  slice->first.offset += batch.offset;
  slice->first.length = batch.length;
  slice->first.null_count = array->null_count == 0 ? 0 : -1;
  return {slice, &slice->first};
}

ArrowReader::ArrowReader(std::shared_ptr<const Batches> batches, Bytes file)
    : batches_(std::move(batches)), file_(std::move(file)), schema_(batches_->get_schema()) {
  for (const std::size_t row_count : batches_->get_batch_sizes())
    batch_offsets_.push_back(batch_offsets_.back() + std::min(row_count, kMaxRowCount + 1));
  if (get_row_count() > kMaxRowCount || std::cmp_greater(schema_->n_children, kMaxColumnCount)) {
    throw Error("it is past the limit of 2 billion rows or 20,000 columns.", "Split it.");
  }
  for (const ArrowSchema* field : std::span(schema_->children, schema_->n_children)) {
    names_.emplace_back(field->name == nullptr ? "" : field->name);
    types_.push_back(get_value_type(*field));
  }
  // Batches are the outer loop, so that each is decoded once for any column count.
  for (std::size_t b = 0;
       b + 1 < batch_offsets_.size() && batch_offsets_[b] < kResolutionSampleRowCount; ++b) {
    for (std::size_t c = 0; c < types_.size(); ++c) {
      if (!is_temporal(types_[c].get_physical_type())) continue;
      const auto column = get_child(load_batch(b, false), c);
      types_[c].update_resolution(column->dictionary != nullptr ? *column->dictionary : *column);
    }
  }
  names_ = make_names_unique(names_);
}

// Scans run from the first batch to the last, so the batch that is furthest from `index` is
// evicted.
Shared<ArrowArray> ArrowReader::load_batch(std::size_t index, bool keep_all) const {
  const std::scoped_lock lock(mutex_);
  keeps_all_ = keeps_all_ || keep_all;
  if (const auto entry = cache_.find(index); entry != cache_.end()) return entry->second;
  const std::size_t max_batch_count =
      2 + (kMaxCachedCellCount /
           (1 + (get_row_count() * schema_->n_children / (batch_offsets_.size() - 1))));
  if (!keeps_all_ && cache_.size() > max_batch_count) {
    cache_.erase(cache_.rbegin()->first > index + max_batch_count ? std::prev(cache_.end())
                                                                  : cache_.begin());
  }
  Shared<ArrowArray> array = batches_->read_batch(index);
  if (std::cmp_not_equal(array->length, batch_offsets_[index + 1] - batch_offsets_[index]))
    throw Error("a row group is corrupt.", "Write the file again.");
  return cache_[index] = std::move(array);
}

bool ArrowReader::has_text_keys(std::size_t column) const {
  return types_[column].is_string() || types_[column].get_physical_type() == PhysicalType::nested;
}

CellBlock ArrowReader::read_cells(std::span<const std::size_t> rows,
                                  std::span<const std::size_t> columns) const {
  CellBlock block = read_keys(rows, columns);
  for (std::size_t c = 0; c < columns.size(); ++c) {
    if (has_text_keys(columns[c])) continue;
    for (std::string_view& text : std::span(block.texts).subspan(c * rows.size(), rows.size())) {
      if (!text.empty()) text = block.store_text(types_[columns[c]].format_text(text));
    }
  }
  return block;
}

void ArrowReader::convert_keys_to_texts(std::size_t column, RawColumn& cells) const {
  if (has_text_keys(column)) return;
  RawColumnBuilder builder;  // Several keys may have one text, as NaNs do.
  for (const std::string& key : cells.texts)
    builder.add(key.empty() ? key : types_[column].format_text(key));
  RawColumn distinct = std::move(builder).finish();
  if (distinct.texts.size() < cells.texts.size()) {
    for (std::uint32_t& id : cells.ids) id = distinct.ids[id];
  }
  cells.texts = std::move(distinct.texts);
}

CellBlock ArrowReader::read_keys(std::span<const std::size_t> rows,
                                 std::span<const std::size_t> columns) const {
  CellBlock block{.texts = std::vector<std::string_view>(rows.size() * columns.size())};
  const bool is_unordered = !std::ranges::is_sorted(rows);
  for (std::size_t begin = 0, end = 0; begin < rows.size(); begin = end) {
    const std::size_t index =
        std::ranges::upper_bound(batch_offsets_, rows[begin]) - batch_offsets_.begin() - 1;
    while (end < rows.size() && rows[end] >= batch_offsets_[index] &&
           rows[end] < batch_offsets_[index + 1])
      ++end;
    const Shared<ArrowArray> batch = load_batch(index, is_unordered);
    block.owners.push_back(batch);
    for (std::size_t c = 0; c < columns.size(); ++c) {
      const ArrowSchema& field = *schema_->children[columns[c]];
      const ArrowArray& array = *batch->children[columns[c]];
      const ArrowType& type = types_[columns[c]];
      const ArrowType index_type(field);
      for (std::size_t i = begin; i < end; ++i) {
        std::string_view& text = block.texts[(c * rows.size()) + i];
        const auto row = static_cast<std::int64_t>(rows[i] - batch_offsets_[index]) + batch->offset;
        if (type.get_physical_type() == PhysicalType::nested) {
          text = block.store_text(to_json(field, array, row));
          if (text == "null") text = {};
          continue;
        }
        auto bytes = index_type.read_bytes(array, row);
        if (bytes && field.dictionary != nullptr)
          bytes = type.read_bytes(*array.dictionary, index_type.decode_integer(*bytes));
        if (bytes) text = type.is_string() ? escape_string(*bytes) : *bytes;
      }
    }
  }
  return block;
}

bool ArrowReader::can_store_value(const CellPatch& cell) const {
  if (cell.column >= types_.size() || types_[cell.column].is_null()) return true;
  const bool is_ordered_dictionary =
      (schema_->children[cell.column]->flags & ARROW_FLAG_DICTIONARY_ORDERED) != 0;
  return (cell.is_seen_value || !is_ordered_dictionary) &&
         types_[cell.column].encode(cell.format_plain(get_physical_type(cell.column)));
}

std::unique_ptr<TableWriter> ArrowReader::create_preserving_writer() const {
  return create_converter(*this);
}

std::unique_ptr<TableWriter> ArrowReader::create_converter(const TableReader& source) const {
  return create_parquet_writer(source, file_);
}

}  // namespace cellfill
