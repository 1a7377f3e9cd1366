#pragma once

#include <span>
#include <vector>

#include "table/date_format.h"

namespace cellfill {

// Returns the formats of the `cells` that `main_format` does not parse, by descending row count.
// A format is omitted if it is ambiguous, or has another resolution or time zone.
std::vector<DateFormat> find_other_date_formats(const DateFormat& main_format,
                                                std::span<const ValueCount> cells, DayOrder order);

}  // namespace cellfill
