#pragma once

#include "cellfill/results.h"
#include "io/table_writer.h"

namespace cellfill {

// The destination of a filled table: a file, a directory or a database. Nothing is visible there
// before commit(), and an output that is destroyed without it leaves no trace. Throws Error.
class TableOutput {
 public:
  virtual ~TableOutput() = default;

  [[nodiscard]] virtual OutputTraits get_traits() const = 0;
  // Consumes the cells of `patch`.
  virtual void write_table(const TablePatch& patch) = 0;
  // Does all that can fail before commit(), so that several outputs appear together.
  virtual void finish() = 0;
  // Publishes the table, and adds to `summary` what only the destination knows.
  virtual void commit(Summary& summary) = 0;
};

}  // namespace cellfill
