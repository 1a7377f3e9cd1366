#pragma once

#include <string>
#include <string_view>

#include "cellfill/export.h"
#include "cellfill/results.h"

// Formats results for a terminal, or as JSON. Each text ends with a line break.
namespace cellfill {

CELLFILL_API std::string to_text(const Summary& summary);
CELLFILL_API std::string to_text(const Profile& profile);
CELLFILL_API std::string to_text(const Explanation& explanation);
CELLFILL_API std::string to_text(const Evaluation& evaluation);
CELLFILL_API std::string to_text(const ModelSummary& model);
CELLFILL_API std::string to_text(const DatabaseChange& undone);
CELLFILL_API std::string to_json(const Evaluation& evaluation);
// docs/unattended.md has the versioned schema of these two.
CELLFILL_API std::string to_json(const Summary& summary);
CELLFILL_API std::string to_json(const Profile& profile);

// The same texts, with each option named by `format_option` in place of its flag.
CELLFILL_API std::string to_text(const Summary& summary, const OptionFormatter& format_option);
CELLFILL_API std::string to_text(const Profile& profile, const OptionFormatter& format_option);
CELLFILL_API std::string to_text(const ModelSummary& model, const OptionFormatter& format_option);

// Convert to and from a line of an evidence file. Parsing throws Error for an invalid line.
CELLFILL_API std::string to_json(const Explanation& explanation);
CELLFILL_API Explanation parse_explanation(std::string_view line);

}  // namespace cellfill
