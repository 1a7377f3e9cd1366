#pragma once

#include <CLI/CLI.hpp>

namespace cellfill::cli {

// Prints a command's description, its usage text as it is, and then one section for each option
// group.
class HelpFormatter final : public CLI::Formatter {
 public:
  std::string make_help(const CLI::App* app, std::string name,
                        CLI::AppFormatMode mode) const override;
  std::string make_option_opts(const CLI::Option* option) const override;
};

}  // namespace cellfill::cli
