#include "features/pivot_layout.h"

#include <algorithm>
#include <bitset>

#include "base/hash.h"
#include "features/log_binomial.h"

namespace cellfill {
namespace {

struct PivotParameters {
  double max_label_fraction = 2.0 / 3;  // Of the rows. A denser column has ordinary missing cells.
  double min_restart_fraction = 0.6;    // Of the labels. A group may start with a later item.
  double min_evidence = 5;              // In nats, against labels in random rows.
};
constexpr PivotParameters kPivot;
constexpr std::size_t kMaxOrderedItemCount = 512;  // Bounds the cubic cost of learning an order.

// Two rows that are consecutive in the file, and both have an item.
struct ItemStep {
  RowIndex previous_row;
  RowIndex row;
  bool has_label;  // In `row`.
};

// Whether is_restart(step) holds only at labels, at most of them, and too often for chance.
template <typename IsRestart>
bool restarts_at_labels(std::span<const ItemStep> steps, IsRestart is_restart) {
  std::size_t label_count = 0;
  std::size_t restart_count = 0;
  for (const ItemStep& step : steps) {
    label_count += step.has_label ? 1 : 0;
    if (!is_restart(step)) continue;
    if (!step.has_label) return false;
    ++restart_count;
  }
  return divide_or_zero(restart_count, label_count) >= kPivot.min_restart_fraction &&
         compute_log_binomial(steps.size(), restart_count) -
                 compute_log_binomial(label_count, restart_count) >=
             kPivot.min_evidence;
}

// Tests the partial order that the steps within groups define, such as that of month names.
bool restarts_in_learned_order(const Column& items, std::span<const ItemStep> steps) {
  HashMap<std::size_t> indices;
  for (const ItemStep& step : steps) {
    for (const RowIndex row : {step.previous_row, step.row})
      indices.try_emplace(items.get_key(row), indices.size());
  }
  if (indices.size() > kMaxOrderedItemCount) return false;
  const auto get_index = [&](RowIndex row) { return indices.at(items.get_key(row)); };
  std::vector<std::bitset<kMaxOrderedItemCount>> successors(indices.size());
  for (const ItemStep& step : steps) {
    if (!step.has_label) successors[get_index(step.previous_row)].set(get_index(step.row));
  }
  // Warshall's transitive closure, made reflexive.
  for (std::size_t via = 0; via < successors.size(); ++via) {
    successors[via].set(via);
    for (auto& reachable : successors) {
      if (reachable[via]) reachable |= successors[via];
    }
  }
  return restarts_at_labels(steps, [&](const ItemStep& step) {
    return successors[get_index(step.row)].test(get_index(step.previous_row));
  });
}

bool restarts_in_sort_order(const Column& items, std::span<const ItemStep> steps) {
  return restarts_at_labels(steps, [&](const ItemStep& step) {
    return items.get_field().is_numeric()
               ? items.get_number(step.row) <= items.get_number(step.previous_row)
               : items.get_text(step.row) <= items.get_text(step.previous_row);
  });
}

}  // namespace

PivotLayout find_pivot_layout(const Table& table) {
  std::vector<RowIndex> rows = make_index_range<RowIndex>(table.get_row_count());
  if (rows.empty()) return {};
  std::ranges::sort(rows, {}, [&](RowIndex row) { return table.row_numbers[row]; });
  PivotLayout layout;
  for (; layout.item_column < table.get_column_count(); ++layout.item_column) {
    const Column& column = table[layout.item_column];
    const std::size_t label_count = rows.size() - column.get_null_rows().size();
    const bool is_row_id = label_count == rows.size() && column.get_id_count() >= rows.size();
    if (layout.item_column == 0 && is_row_id) continue;
    if (divide_or_zero(label_count, rows.size()) > kPivot.max_label_fraction) break;
    if (column.is_null(rows[0]) || column.get_field().kind == LogicalType::number) return {};
    layout.label_columns.push_back(layout.item_column);
  }
  if (layout.label_columns.empty() || layout.item_column == table.get_column_count()) return {};

  // A row without an item is a subtotal.
  const Column& items = table[layout.item_column];
  std::vector<ItemStep> steps;
  for (std::size_t i = 1; i < rows.size(); ++i) {
    if (items.is_null(rows[i])) continue;
    const auto has_label = [&](std::size_t column) { return !table[column].is_null(rows[i]); };
    if (!std::ranges::is_sorted(layout.label_columns, {}, has_label)) return {};
    const std::size_t previous = i > 1 && items.is_null(rows[i - 1]) ? i - 2 : i - 1;
    if (!items.is_null(rows[previous]) &&
        table.row_numbers[rows[i]] - table.row_numbers[rows[previous]] == i - previous)
      steps.push_back({rows[previous], rows[i], has_label(layout.label_columns.back())});
  }
  if (!restarts_in_sort_order(items, steps) && !restarts_in_learned_order(items, steps)) return {};
  return layout;
}

}  // namespace cellfill
