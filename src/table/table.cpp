#include "table/table.h"

#include <utility>

#include "base/parallel.h"
#include "text/unicode.h"

namespace cellfill {

Column::Column(Field field, RawColumn raw)
    : ids_(std::make_shared<std::vector<std::uint32_t>>(std::move(raw.ids))) {
  Values values{
      .field = std::move(field), .texts = std::move(raw.texts), .keys = {}, .numbers = {}};
  values.keys.reserve(values.texts.size());
  values.numbers.reserve(values.texts.size());
  values.states.reserve(values.texts.size());
  for (const std::string& text : values.texts) {
    CellState state = CellState::present;
    if (values.field.is_missing(text)) {
      state = text == kReadOnlyCellSentinel ? CellState::read_only : CellState::missing;
    } else if (values.field.is_sentinel(text)) {
      state = CellState::read_only;
    }
    const bool is_null = state != CellState::present;
    const double number = is_null ? kNaN : values.field.parse(text);
    if (!is_null && std::isnan(number) && values.field.is_censored(text))
      state = CellState::censored;
    values.states.push_back(state);
    values.numbers.push_back(number);
    values.keys.push_back(is_null ? 0 : values.field.hash_value(text, number));
  }
  values_ = std::make_shared<const Values>(std::move(values));
}

std::string_view Column::get_text_by_id(std::uint32_t id) const {
  return values_->keys[id] == 0 ? std::string_view() : trim(values_->texts[id]);
}

std::vector<RowIndex> Column::get_observed_rows() const {
  std::vector<RowIndex> rows = make_index_range<RowIndex>(size());
  std::erase_if(rows, [&](RowIndex row) { return !is_observed(row); });
  return rows;
}

std::vector<RowIndex> Column::get_null_rows() const {
  std::vector<RowIndex> rows;
  for (RowIndex row = 0; row < size(); ++row) {
    if (is_null(row)) rows.push_back(row);
  }
  return rows;
}

void Column::mask_cell(RowIndex row) {
  if (ids_.use_count() > 1) ids_ = std::make_shared<std::vector<std::uint32_t>>(*ids_);
  (*ids_)[row] = 0;
}

Column Column::copy_with_cells(std::span<const std::pair<RowIndex, std::string>> cells) const {
  RawColumn raw{.texts = {}, .ids = {}};
  for (const auto& [row, text] : cells) raw.texts.push_back(text);
  Column copy(get_field(), std::move(raw));  // Only the new texts are parsed.
  Values values = *values_;
  values.texts.append_range(copy.values_->texts);
  values.keys.append_range(copy.values_->keys);
  values.numbers.append_range(copy.values_->numbers);
  values.states.append_range(copy.values_->states);
  copy.values_ = std::make_shared<const Values>(std::move(values));
  *copy.ids_ = *ids_;
  for (std::size_t i = 0; i < cells.size(); ++i)
    (*copy.ids_)[cells[i].first] = static_cast<std::uint32_t>(get_id_count() + i);
  return copy;
}

Table::Table(const Schema& schema, RawTable raw, std::vector<std::size_t> positions)
    : row_numbers(std::move(raw.row_numbers)),
      positions(positions.empty() ? make_index_range(row_numbers.size()) : std::move(positions)) {
  for (const Field& field : schema) columns.emplace_back(field, RawColumn());
  parallel_for(schema.size(),
               [&](std::size_t c) { columns[c] = Column(schema[c], std::move(raw.columns[c])); });
}

}  // namespace cellfill
