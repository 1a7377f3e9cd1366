#pragma once

#include <string>
#include <vector>

#include "cellfill/options.h"

namespace cellfill {

inline constexpr int kDecisionsFormat = 1;

// Reads a JSON Lines file of decisions. Throws Error, with the line, for a bad key or value.
std::vector<Decision> read_decisions_file(const std::string& path);

}  // namespace cellfill
