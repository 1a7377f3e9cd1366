#pragma once

#include "base/option_marks.h"
#include "cellfill/options.h"

namespace cellfill {

// Calls `apply`. If `place` is in a configuration file, an Error becomes a UsageError that cites
// it.
void locate_errors(const Error::Place& place, const auto& apply) {
  try {
    apply();
  } catch (const Error& error) {
    if (place.file.empty()) throw;
    const std::string& spot = error.place().spot;
    throw UsageError(place, (spot.empty() ? "" : spot + ": ") + get_marked_finding(error),
                     get_marked_remedy(error));
  }
}

// Empty unless `setting` was read from a configuration file.
inline Error::Place find_setting_place(const TableOptions& options, const std::string& setting) {
  const auto place = options.places.find(setting);
  return place == options.places.end() ? Error::Place() : place->second;
}

}  // namespace cellfill
