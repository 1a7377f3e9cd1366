// Prints a JSON line for each table of the HTML files named: its features, the classifier's
// votes, and its first cells.

#include <iostream>

#include <nlohmann/json.hpp>

#include "file/files.h"
#include "lake/classify/classifier.h"
#include "lake/classify/table_features.h"
#include "lake/extract/html_tables.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

void dump_tables(const std::string& path) {
  const HtmlPage page = parse_html(read_file(path));
  for (std::size_t table_index = 0; table_index < page.tables.size(); ++table_index) {
    const HtmlGrid& grid = page.tables[table_index];
    if (grid.get_column_count() == 0) continue;
    std::vector<std::vector<std::string>> cells(std::min<std::size_t>(grid.rows.size(), 4));
    for (std::size_t row = 0; row < cells.size(); ++row) {
      for (std::size_t column = 0; column < std::min<std::size_t>(grid.get_column_count(), 6);
           ++column)
        cells[row].push_back(truncate_for_display(grid.get_cell(row, column).text, 24));
    }
    const nlohmann::json line{{"file", path},
                              {"table", table_index},
                              {"features", compute_table_features(grid)},
                              {"votes", classify_table(grid)},
                              {"cells", cells}};
    std::cout << line.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) << '\n';
  }
}

}  // namespace
}  // namespace cellfill

int main(int argument_count, char** arguments) try {
  for (int i = 1; i < argument_count; ++i) cellfill::dump_tables(arguments[i]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
