#pragma once

#include <CLI/CLI.hpp>

#include "cellfill/cellfill.h"
#include "cellfill/config.h"
#include "cellfill/options.h"

// The options that several commands share.
namespace cellfill::cli {

struct Arguments : CommandOptions {
  std::vector<std::string> input_paths;
  std::string evidence_path;  // The input of explain.
  std::string model;
  std::string database;
  std::string model_summary;  // The --summary of fit, which a configuration file does not set.
  bool has_started = false;   // Whether the command line was valid, and its command began.
  TableOptions table;
  FillOptions fill;
  OutputOptions output;
  std::size_t row = 0;
  std::string column;

  [[nodiscard]] Input get_input() const { return Input(input_paths); }
  // Returns `fill`, with a progress bar unless `quiet` is set.
  [[nodiscard]] FillOptions create_fill_options() const;
};

// The steps that a command performs, which determine its options.
struct CommandSteps {
  bool trains = true;
  bool fills = true;
  bool has_imputations = false;
};

void add_output_options(CLI::App& command, Arguments& arguments);
void add_table_and_options(CLI::App& command, Arguments& arguments, CommandSteps steps = {});

}  // namespace cellfill::cli
