// Times the similar-rows index against a scan with a suffix automaton, the fastest plain way.
// Usage: bench_similar_rows TABLE.csv TEXT_COLUMN TARGET_COLUMN

#include <chrono>
#include <exception>

#include <fmt/format.h>

#include "base/numeric.h"
#include "io/formats.h"
#include "text/similar_rows.h"
#include "text/substring_matcher.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

constexpr std::size_t kMaxRowCount = 20000;
constexpr std::size_t kQueryCount = 300;

template <typename Work>
double measure_microseconds_per_query(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
             .count() /
         kQueryCount;
}

int run_benchmark(const std::string& path, const std::string& text_column,
                  const std::string& target_column) {
  const auto reader = open_table_file(path, {});
  const RawTable table =
      reader->read_table(make_index_range(reader->get_row_count()),
                         std::vector{find_column(reader->get_column_names(), text_column, ""),
                                     find_column(reader->get_column_names(), target_column, "")});
  const std::size_t row_count = std::min(kMaxRowCount, reader->get_row_count() - kQueryCount);
  const auto get_cell = [&](std::size_t row) -> std::string_view {
    return table.columns[0].texts[table.columns[0].ids[row]];
  };
  std::vector<std::string_view> cells;
  std::vector<std::u32string> code_points;
  for (std::size_t row = 0; row < row_count; ++row)
    code_points.push_back(decode_utf8(cells.emplace_back(get_cell(row))));
  std::vector<std::uint32_t> targets = table.columns[1].ids;
  targets.resize(row_count);
  std::vector<SimilarRows::Query> queries;
  for (std::size_t q = 0; q < kQueryCount; ++q)
    queries.push_back({.cells = {get_cell(row_count + q)}});

  const SimilarRows index({&cells, 1}, targets);
  std::vector<std::vector<SimilarRows::Match>> matches;
  const double index_time = measure_microseconds_per_query([&] { matches = index.find(queries); });
  std::size_t agreement_count = 0;
  const double scan_time = measure_microseconds_per_query([&] {
    for (std::size_t q = 0; q < kQueryCount; ++q) {
      const std::u32string query = decode_utf8(queries[q].cells[0]);
      const SubstringMatcher matcher(query);
      std::vector<double> best(table.columns[1].texts.size());
      for (std::size_t row = 0; row < row_count; ++row) {
        best[targets[row]] = std::max(
            best[targets[row]], divide_or_zero(matcher.compute_match_length(code_points[row]),
                                               std::max(query.size(), code_points[row].size())));
      }
      keep_top_k(best, matches[q].size(), std::greater());
      agreement_count +=
          std::ranges::equal(best, matches[q], {}, {}, &SimilarRows::Match::similarity) ? 1 : 0;
    }
  });
  fmt::print(
      "{} rows, k = 10: index {:.0f} µs, scan {:.0f} µs a query: {:.0f} times faster; {} of {} "
      "agree\n",
      row_count, index_time, scan_time, scan_time / index_time, agreement_count, kQueryCount);
  return agreement_count == kQueryCount ? 0 : 1;
}

}  // namespace
}  // namespace cellfill

int main(int argc, char** argv) try {
  return argc == 4 ? cellfill::run_benchmark(argv[1], argv[2], argv[3]) : 2;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
