#pragma once

#include <map>

#include "io/xlsx/workbook.h"

namespace cellfill {

using NoteTexts = std::map<CellAddress, std::string>;

// Returns the VML drawing `part`, which may be absent, with a hidden box for each of `notes`. Excel
// shows no note without one. The existing shapes keep their bytes. Throws Error.
std::string add_note_shapes(const Workbook& workbook, const std::string& part,
                            const NoteTexts& notes);

}  // namespace cellfill
