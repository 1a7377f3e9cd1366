#pragma once

#include <string>

#include "cellfill/export.h"
#include "cellfill/options.h"
#include "cellfill/results.h"

// The configuration file, in TOML: any long option as a key, and a [columns.NAME] table for each
// column. docs/policy.md describes it.
namespace cellfill {

// The keys that only the commands use.
struct CommandOptions {
  EvaluateOptions evaluation;
  bool quiet = false;
  bool json = false;
  std::string write_config;
};

// Sets the options that the file has keys for, and appends to those that are lists. To override the
// file, change the options afterwards. A relative path in the file is relative to its directory.
// Throws UsageError, with the line, for invalid TOML, an unknown key or an invalid value. A setting
// that does not suit the table, such as an unknown column, fails with its line in the run.
CELLFILL_API void load_config(const std::string& path, TableOptions& table, FillOptions& fill,
                              OutputOptions& output);
CELLFILL_API void load_config(const std::string& path, TableOptions& table, FillOptions& fill,
                              OutputOptions& output, CommandOptions& command);

// Returns a configuration file with the diagnosis and suggested settings as comments. It sets
// nothing until it is edited.
CELLFILL_API std::string format_config(const Profile& profile);

}  // namespace cellfill
