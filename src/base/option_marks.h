#pragma once

#include <string>
#include <vector>

#include "base/option_text.h"
#include "cellfill/error.h"

// Converts between the marks of cite_option() and the public OptionReferences.
namespace cellfill {

// Removes the marks from `text`, and returns their references into the result. A delimiter that
// does not enclose a flag, as in a path that is not UTF-8, is preserved.
std::vector<OptionReference> extract_option_references(std::string& text);

// These return the error's text with its marks restored, for use in another error or in a note.
std::string get_marked_message(const Error& error);
std::string get_marked_finding(const Error& error);
std::string get_marked_remedy(const Error& error);

}  // namespace cellfill
