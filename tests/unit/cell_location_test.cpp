#include <gtest/gtest.h>

#include <fmt/format.h>

#include "base/random.h"
#include "io/csv/csv_format.h"
#include "io/jsonl/jsonl_format.h"
#include "io/xlsx/sheet_editor.h"
#include "io/xlsx/xlsx_format.h"

namespace cellfill {
namespace {

TEST(CellLocation, CountsPhysicalLinesOfCsv) {
  for (const std::string line_break : {"\n", "\r\n", "\r"}) {
    Random random(7);
    std::string text = fmt::format("# Export{0}{0}id,name,size{0}", line_break);
    std::vector<std::size_t> expected_lines;
    for (std::size_t line = 4; expected_lines.size() < 2000; ++line) {
      if (random.next_index(9) == 0) {
        text += line_break;
        continue;
      }
      expected_lines.push_back(line);
      const bool is_multiline = random.next_index(7) == 0;
      text += fmt::format("{0},\"a{1}b\",{0}{2}", line, is_multiline ? line_break : "", line_break);
      line += is_multiline ? 1 : 0;
    }
    const auto reader = open_csv(make_bytes(text), {});
    ASSERT_EQ(reader->get_row_count(), expected_lines.size());
    for (std::size_t row = expected_lines.size(); row-- > 0;)
      ASSERT_EQ(reader->format_cell_location(row, 1), fmt::format("line {}", expected_lines[row]));
  }
}

TEST(CellLocation, IsFirstLineOfJsonRecord) {
  for (const char* text : {"{\"a\":1}\n\n\n{\"a\":2}\n", "[\n{\"a\":\n1},\n{\"a\":\n2}]"})
    EXPECT_EQ(open_json_lines(make_bytes(text), {})->format_cell_location(1, 0), "line 4") << text;
}

TEST(CellLocation, IsAddressInSheet) {
  const Workbook workbook(create_blank_workbook());
  SheetEditor editor(workbook, workbook.get_sheets()[0]);
  editor.set_cell({2, 2}, PhysicalType::text, "width", {});
  editor.set_cell({2, 3}, PhysicalType::text, "height", {});
  for (const std::size_t row : {3, 4, 6, 7}) {
    for (const std::size_t column : {2, 3})
      editor.set_cell({row, column}, PhysicalType::integer, std::to_string(row * column), {});
  }
  const auto reader = open_xlsx(make_bytes(editor.finish()), {});
  EXPECT_EQ(reader->format_cell_location(0, 0), "C4");
  EXPECT_EQ(reader->format_cell_location(2, 1), "D7");
  EXPECT_EQ(reader->format_cell_location(2, 2), "E7");  // An added column.
}

}  // namespace
}  // namespace cellfill
