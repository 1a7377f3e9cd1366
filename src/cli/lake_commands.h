#pragma once

#include <CLI/CLI.hpp>

namespace cellfill::cli {

void add_lake_command(CLI::App& app);

}  // namespace cellfill::cli
