#include <gtest/gtest.h>

#include "tables.h"

namespace cellfill {
namespace {

TEST(Field, InfersTypeAndFormatFromCells) {
  struct Case {
    std::string_view name, cells;
    LogicalType kind;
    std::string_view unseen_value;  // In the column's format; absent from `cells`.
  };
  const std::vector<Case> cases{
      {"n", "1|25|300|-4", LogicalType::integer, "77"},
      {"n", "1.50|2.25|3.00", LogicalType::number, "7.10"},
      {"n", "1,50|2,25|1.003,00", LogicalType::number, "7.000,10"},
      {"n", "$1,200.50|$3.25|-$8.00", LogicalType::number, "-$9,999.90"},
      {"n", "12%|7%|99%", LogicalType::integer, "50%"},
      {"n", "1.5 kg|20.1 kg|3.3 kg", LogicalType::number, "9.0 kg"},
      {"n", "(300)|25|1,400", LogicalType::integer, "(1,250)"},
      {"d", "2024-02-29|2023-12-01|2024-01-05", LogicalType::date, "2025-03-04"},
      {"d", "29/02/2024|01/12/2023|05/01/2024", LogicalType::date, "04/03/2025"},
      {"d", "2/29/2024|12/1/2023|1/5/2024", LogicalType::date, "3/4/2025"},
      {"d", "5 Mar 2024|17 Dec 2023|1 May 2024", LogicalType::date, "9 Jan 2025"},
      {"d", "2024-02-29T10:00:00Z|2024-03-01T11:30:05Z", LogicalType::date, "2025-03-04T05:06:07Z"},
      {"class", "020|060|020|120", LogicalType::code, "090"},
      {"zip", "10115|80331|10115|20095", LogicalType::code, "50667"},
      {"ok", "yes|no|Yes|no", LogicalType::boolean, ""},
      {"d", "01/02/2024|03/04/2024|01/02/2024", LogicalType::code, ""},
  };
  for (const auto& [name, cells, kind, unseen_value] : cases) {
    std::string text = "other\t" + std::string(name) + "\nx\t";
    for (const char c : cells) text += c == '|' ? "\nx\t" : std::string(1, c);
    const Table table = csv_table(text + '\n');
    const Field& field = table[1].get_field();
    EXPECT_EQ(get_type_name(field.kind), get_type_name(kind)) << cells;
    if (!unseen_value.empty()) {
      EXPECT_EQ(field.format_value(field.parse(unseen_value)), unseen_value) << cells;
    }
  }
}

TEST(Field, ValidateRejectsCorruptFormats) {
  const Table table = csv_table("price,day\n1.50,2024-02-29\n2.25,2023-12-01\n");
  for (const Column& column : table.columns) EXPECT_NO_THROW(column.get_field().validate());
  struct Case {
    std::string_view name;
    std::size_t column;
    void (*corrupt_field)(Field&);
  };
  const std::vector<Case> cases{
      {"negative decimals", 0, [](Field& field) { field.number_format->min_decimals = -1; }},
      {"excessive width", 0, [](Field& field) { field.number_format->width = 1 << 30; }},
      {"no format", 0, [](Field& field) { field.number_format.reset(); }},
      {"empty token", 0, [](Field& field) { field.missing_tokens.emplace_back(); }},
      {"NaN bound", 0, [](Field& field) { field.low = kNaN; }},
      {"truncated pattern", 1, [](Field& field) { field.date_format->pattern += '%'; }},
      {"excessive fraction", 1, [](Field& field) { field.date_format->fraction_digits = 400; }},
  };
  for (const auto& [name, column, corrupt_field] : cases) {
    Field field = table[column].get_field();
    corrupt_field(field);
    EXPECT_THROW(field.validate(), CorruptModelError) << name;
  }
}

TEST(DateFormat, FormatsOutOfRangeValueAsEmpty) {
  const DateFormat format{.pattern = "%d %B %Y"};
  for (const double seconds : {kNaN, kInfinity, -1e300})
    EXPECT_EQ(format.format_value(seconds), "");
}

}  // namespace
}  // namespace cellfill
