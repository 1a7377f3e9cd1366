#include "sources/patterns/dependencies.h"

#include <algorithm>

#include "base/random.h"
#include "table/label_encoder.h"
#include "text/group_patterns.h"

namespace cellfill {

std::vector<std::vector<RowIndex>> sample_groups(const Column& target,
                                                 std::span<const RowIndex> rows,
                                                 const DependencyTest& test) {
  const LabelEncoder labels(target, rows);
  if (labels.size() < 2) return {};
  const std::size_t n = std::min<std::size_t>(test.n, labels[1].count);
  std::vector<std::vector<RowIndex>> groups(labels.size());
  for (const RowIndex row : rows) groups[labels.find(target.get_key(row))].push_back(row);
  std::erase_if(groups, [&](const auto& group) { return group.size() < n; });

  Random random(test.seed);
  std::vector<std::vector<RowIndex>> sampled_groups;
  for (const std::size_t group_index : random.sample(make_index_range(groups.size()), test.m)) {
    sampled_groups.push_back(random.sample(groups[group_index], n));
  }
  return sampled_groups;
}

std::vector<Dependency> find_dependencies(const Table& table, std::size_t target,
                                          std::span<const RowIndex> rows,
                                          const DependencyTest& test) {
  const auto groups = sample_groups(table[target], rows, test);
  std::vector<Dependency> dependencies;
  for (std::size_t column = 0; column < table.get_column_count(); ++column) {
    if (column == target) continue;
    std::vector<std::vector<std::string_view>> cells(groups.size());
    for (std::size_t group_index = 0; group_index < groups.size(); ++group_index) {
      for (const RowIndex row : groups[group_index])
        cells[group_index].push_back(table[column].get_text(row));
    }
    Dependency dependency{.column = table[column].get_name(), .values = {}};
    auto patterns = find_group_patterns(cells, test.q);
    for (std::size_t group_index = 0; group_index < groups.size(); ++group_index) {
      if (patterns[group_index].empty()) continue;
      dependency.values.push_back({std::string(table[target].get_text(groups[group_index][0])),
                                   std::move(patterns[group_index])});
    }
    dependency.support = divide_or_zero(dependency.values.size(), groups.size());
    if (test.q == 0 || dependency.support >= test.p) dependencies.push_back(std::move(dependency));
  }
  return dependencies;
}

}  // namespace cellfill
