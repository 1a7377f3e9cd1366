#include "sampler/key_dependency.h"

namespace cellfill {
namespace {

// Independent columns would have at least this many exceptions, on average.
constexpr double kMinExpectedExceptionCount = 12;

std::optional<KeyDependency> test_key_dependency(const Table& table, std::span<const RowIndex> rows,
                                                 std::size_t key_column,
                                                 std::size_t dependent_column) {
  KeyDependency dependency{key_column, dependent_column, {}};
  HashMap<double> value_counts;
  double row_count = 0;
  for (const RowIndex row : rows) {
    const ValueHash key = table[key_column].get_key(row);
    const ValueHash value = table[dependent_column].get_key(row);
    if (key == 0 || value == 0) continue;
    if (dependency.dependent_values.try_emplace(key, value).first->second != value)
      return std::nullopt;
    ++value_counts[value];
    ++row_count;
  }
  double exception_probability = 1;
  for (const auto& [value, count] : value_counts)
    exception_probability -= square(count / row_count);
  const double repeat_count = row_count - static_cast<double>(dependency.dependent_values.size());
  // With few repeats the key is a measurement, and new values are usual.
  if (repeat_count * exception_probability < kMinExpectedExceptionCount ||
      repeat_count < row_count / 2)
    return std::nullopt;
  return dependency;
}

}  // namespace

bool KeyDependency::allows_key(ValueHash key, const Table& table, RowIndex row) const {
  const auto entry = dependent_values.find(key);
  return entry == dependent_values.end() || table[dependent_column].is_null(row) ||
         entry->second == table[dependent_column].get_key(row);
}

std::vector<KeyDependency> find_key_dependencies(const Table& table, std::span<const RowIndex> rows,
                                                 std::span<const std::size_t> columns) {
  std::vector<KeyDependency> dependencies;
  for (const std::size_t key_column : columns) {
    if (table[key_column].get_id_count() * 2 > table.get_row_count() + 2) continue;
    for (const std::size_t dependent_column : columns) {
      if (dependent_column == key_column) continue;
      if (auto dependency = test_key_dependency(table, rows, key_column, dependent_column))
        dependencies.push_back(std::move(*dependency));
    }
  }
  return dependencies;
}

}  // namespace cellfill
