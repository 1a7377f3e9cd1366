#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "cellfill/options.h"
#include "cellfill/results.h"
#include "table/table.h"

// LDI's attribute selection (section IV-A).
namespace cellfill {

// The parameters have the paper's names, as in LdiOptions.
struct DependencyTest {
  double p = LdiOptions().p;
  double q = LdiOptions().q;
  std::size_t m = LdiOptions().m;
  std::size_t n = LdiOptions().n;
  std::uint64_t seed = 0;
};

// Group sampling: returns n random rows for each of m random target values with at least n rows.
// If fewer than two values have n rows, n is reduced to the size of the second largest group.
std::vector<std::vector<RowIndex>> sample_groups(const Column& target,
                                                 std::span<const RowIndex> rows,
                                                 const DependencyTest& test);

// Returns the columns that have a (p,q)-approximate dependency with `target` among `rows`, whose
// target cells are observed. If p or q is 0, it returns every other column.
std::vector<Dependency> find_dependencies(const Table& table, std::size_t target,
                                          std::span<const RowIndex> rows,
                                          const DependencyTest& test);

}  // namespace cellfill
