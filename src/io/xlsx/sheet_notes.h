#pragma once

#include "io/xlsx/note_drawing.h"

namespace cellfill {

// Adds notes, which ECMA-376 calls comments, to the cells of one sheet.
class SheetNotes {
 public:
  // Sets the note of a cell to "[cellfill: TEXT.]", where `text` is valid UTF-8. It follows any
  // note that the cell has, and replaces a section of that form. An empty `text` adds nothing.
  void add_note(CellAddress address, std::string text);

  // Adds the new and changed parts to `parts`, and links the notes' drawing from `sheet`, the root
  // element of `sheet_part`. Call it once. Throws Error.
  void write_parts(const Workbook& workbook, const std::string& sheet_part, pugi::xml_node sheet,
                   std::map<std::string, std::string>& parts);

 private:
  NoteTexts notes_;
};

}  // namespace cellfill
