#pragma once

#include "file/files.h"
#include "io/table_patch.h"

namespace cellfill {

// What an output stores in CellPatch::note.
enum class NoteFormat : std::uint8_t { none, text, json };

// What an output can store beside values.
struct OutputTraits {
  bool can_write_formulas = false;  // It writes a CellPatch that is a formula.
  NoteFormat note_format = NoteFormat::none;
  std::size_t max_row_count = SIZE_MAX;  // Of data rows.
};

// Writes one input table, with a patch applied, in one format. create_writer() in io/formats.h
// selects the implementation. The input's reader must outlive the writer.
class TableWriter {
 public:
  virtual ~TableWriter() = default;

  // Consumes the cells of `patch`. The caller commits `output`. Throws Error.
  virtual void write_table(const TablePatch& patch, OutputFile& output) const = 0;
  [[nodiscard]] virtual OutputTraits get_traits() const { return {}; }
};

}  // namespace cellfill
