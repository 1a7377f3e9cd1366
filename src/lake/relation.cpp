#include "lake/relation.h"

#include <algorithm>

namespace cellfill {

Relation Relation::transpose() const {
  Relation result{
      .address = address, .location = location, .title = title, .context = context, .local = local};
  for (std::size_t c = 0; c < header.size(); ++c) {
    Line& line = c == 0 ? result.header : result.rows.emplace_back();
    line.push_back(header[c]);
    for (const Line& row : rows) line.push_back(row[c]);
  }
  return result;
}

void Relation::validate() const {
  check_model(row_numbers.empty() || row_numbers.size() >= rows.size());
  for (const Line& row : rows) check_model(row.size() == header.size());
}

Line join_header_rows(std::span<const Line> rows, std::size_t width) {
  Line names(width);
  for (const Line& row : rows) {
    for (std::size_t c = 0; c < std::min(width, row.size()); ++c) {
      if (!names[c].ends_with(row[c])) names[c] += (names[c].empty() ? "" : " ") + row[c];
    }
  }
  for (std::string& name : names) std::ranges::replace(name, '\n', ' ');
  return names;
}

Relation build_entity_relation(const std::string& subject, std::span<const Line> lines) {
  Relation relation{.header = {"name"}, .rows = {{subject}}};
  for (const Line& line : lines) {
    const auto value = std::ranges::find_if(
        line, [&](const std::string& cell) { return !cell.empty() && cell != line[0]; });
    if (value == line.end() || line[0].empty()) continue;
    relation.header.push_back(line[0].substr(0, line[0].find_last_not_of(": ") + 1));
    relation.rows[0].push_back(*value);
  }
  return relation;
}

}  // namespace cellfill
