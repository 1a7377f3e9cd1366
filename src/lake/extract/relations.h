#pragma once

#include <span>
#include <string_view>

#include "io/sheet.h"
#include "io/table_reader.h"
#include "lake/relation.h"

// Relation extractors, one per document format. The caller sets `address`. All throw Error.
namespace cellfill {

// Extracts the relational, matrix and entity tables of a page.
std::vector<Relation> extract_html_relations(std::string_view bytes, const std::string& charset,
                                             const std::string& fallback_encoding = "");
// Extracts one table from the JSON of the Web Data Commons or the Dresden Web Table Corpus.
std::vector<Relation> extract_web_json_relations(std::string_view bytes);
// Bounds the memory of one table, which is indexed whole.
inline constexpr std::size_t kMaxLakeTableCellCount = 128UZ << 20;

std::vector<Relation> extract_table_relations(const TableReader& reader);
// Extracts each block of a sheet, without its titles, notes and section labels.
std::vector<Relation> extract_sheet_relations(Sheet sheet);

// Reads the sheets of an xls file or, if `is_ods`, of an ods file.
std::vector<Sheet> read_xls_or_ods(std::string_view bytes, bool is_ods);

}  // namespace cellfill
