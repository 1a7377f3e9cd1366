#pragma once

#include "cellfill/results.h"
#include "io/sql/catalog.h"

namespace cellfill {

// One transaction that replaces cells of a table, each only if it still has an expected value, and
// keeps cellfill_evidence in step. The cells wait in a temporary table, so no row is locked before
// the last of them is known. Every call throws Error, and the table is then unchanged.
class TableUpdate {
 public:
  // The values of one staged cell, in this order: the row's key, the column's name, the expected
  // value, the new value and the evidence as JSON.
  static constexpr std::size_t kStagedValueCount = 5;

  // Starts the transaction. `table_name` is as for find_table().
  TableUpdate(const std::string& location, const std::string& table_name);

  // Throws unless the keys of `snapshot_table`, from an earlier session, denote the same rows here.
  void check_same_table(const SqlTable& snapshot_table) const;
  void stage_cells(std::span<const SqlValue> values);
  // Writes the staged cells, and records them as a new run.
  DatabaseChange write_staged_cells();
  // Restores the cells of the last run, and deletes its evidence.
  DatabaseChange undo_last_run();
  void commit();

 private:
  void lock_evidence_table();
  [[nodiscard]] bool has_evidence_table() const;
  [[nodiscard]] std::size_t find_last_run() const;
  DatabaseChange replace_cells();
  // The expression for the cell of `t` that the staged cell `p` names.
  [[nodiscard]] std::string format_cell_expression() const;

  std::unique_ptr<Connection> connection_;
  SqlTable table_;
  std::string evidence_table_;  // Quoted, in the table's schema.
  std::vector<SqlColumn> staged_columns_;
};

// Throws Error unless `table` has a key to update it by.
void check_table_key(const SqlTable& table);

}  // namespace cellfill
