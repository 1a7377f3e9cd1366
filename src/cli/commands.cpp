#include "cli/commands.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <iostream>
#include <span>

#include "api/file_guard.h"
#include "api/single_pass.h"
#include "api/summary_file.h"
#include "base/url.h"
#include "cellfill/cellfill.h"
#include "cli/arguments.h"
#include "cli/help_formatter.h"
#include "cli/lake_commands.h"
#include "cli/run_status.h"
#include "report/summary_json.h"

namespace cellfill::cli {
namespace {

enum ExitStatus : std::uint8_t { kSuccess, kFailure, kUsageError, kCheckFailure };

void check_llm_failure(const std::optional<LlmUse>& use) {
  if (use && !use->failure.empty())
    throw Error("the LLM failed, and the run went on without it: " + use->failure, "");
}

void print_summary(const Summary& summary, const Arguments& arguments) {
  if (arguments.fill.llm.dry_run) {
    std::cout << to_text(summary);
  } else if (!arguments.quiet) {
    std::cerr << to_text(summary);
  } else if (summary.sampler && !summary.sampler->converged) {
    std::cerr << "cellfill: warning: the sampler did not converge, so pooled intervals may be too "
                 "narrow.\n";
  }
  check_llm_failure(summary.llm);
}

// Runs fill or apply. `create_filling` is called here, so that its errors reach the summary file.
void write_filling(Arguments& arguments, const std::function<Filling()>& create_filling) {
  arguments.has_started = true;
  FileGuard guard(arguments.get_input(), arguments.fill);
  guard.add_input("the model", arguments.model);
  guard.limit_access_to_readers(arguments.model);
  Summary summary;
  try {
    record_status(guard, arguments.fill.llm.dry_run ? OutputOptions() : arguments.output,
                  [&] { summary = create_filling().write(arguments.output); });
  } catch (const CheckError& error) {
    if (!arguments.quiet) std::cerr << to_text(error.get_summary());
    throw;
  }
  print_summary(summary, arguments);
}

void fit_model(Arguments& arguments) {
  arguments.has_started = true;
  const FileGuard guard(arguments.get_input(), arguments.fill);
  const OutputOptions output{.path = arguments.model, .summary = arguments.model_summary};
  ModelSummary summary;
  record_status(guard, output, [&] {
    // Model::save checks its path too, but only after training.
    guard.check_outputs({{{"--output", output.path}, {"--summary", output.summary}}});
    std::optional<OutputFile> summary_file;
    if (!output.summary.empty()) summary_file.emplace(output.summary, guard.get_access_limit());
    const Model model =
        Model::fit(arguments.get_input(), arguments.table, arguments.create_fill_options());
    model.save(output.path);
    summary = model.summary();
    if (summary_file) commit_summary_last(*summary_file, format_model_json(summary));
  });
  if (!arguments.quiet) std::cerr << to_text(summary);
  check_llm_failure(summary.llm);
}

void add_fill_command(CLI::App& app, Arguments& arguments) {
  CLI::App& command = *app.add_subcommand("fill", "Fill a table's missing cells");
  command.usage(R"(Examples:
  cellfill fill data.csv -o filled.csv
  cellfill fill data.xlsx -o filled.xlsx --report review.html
  cellfill fill data.xlsx -o final.xlsx --decisions decisions.jsonl
  cellfill fill data.csv -o filled.csv --column city --min-confidence 0.9
  cellfill fill orders.csv -o filled.csv --lake customers.csv --exact-only
  cellfill fill data.csv -o filled.csv --config policy.toml

By default, a cell is filled only if its value is more probably right than wrong, or is an
estimate that beats the median. Observed cells never change. An option that names a column
can be repeated, except --order-by and --lake-column.

Usage: cellfill fill IN [OPTIONS])");
  add_output_options(command, arguments);
  add_table_and_options(command, arguments, {.has_imputations = true});
  command.callback([&] {
    write_filling(arguments, [&] {
      return Filling(arguments.get_input(), arguments.table, arguments.create_fill_options());
    });
  });
}

void add_fit_command(CLI::App& app, Arguments& arguments) {
  CLI::App& command = *app.add_subcommand("fit", "Learn from a table, to fill others later");
  command.usage(R"(Examples:
  cellfill fit history.csv -o orders.model
  cellfill fit history.csv -o orders.model --config policy.toml

Usage: cellfill fit IN -o MODEL [OPTIONS])");
  command.add_option("-o,--output", arguments.model, "Write the model to this file")
      ->required()
      ->type_name("MODEL");
  add_summary_option(command, arguments.model_summary);
  add_table_and_options(command, arguments, {.fills = false, .has_imputations = true});
  command.callback([&] { fit_model(arguments); });
}

void add_apply_command(CLI::App& app, Arguments& arguments) {
  CLI::App& command = *app.add_subcommand("apply", "Fill a table with a model that fit saved");
  command.usage(R"(Examples:
  cellfill apply orders.model today.csv -o filled.csv
  cellfill apply orders.model today.csv -o filled.csv --report review.html

Usage: cellfill apply MODEL IN [OPTIONS])");
  command.add_option("MODEL", arguments.model, "The file that fit wrote")
      ->required()
      ->type_name("");
  add_output_options(command, arguments);
  add_table_and_options(command, arguments, {.trains = false, .has_imputations = true});
  command.callback([&] {
    write_filling(arguments, [&] {
      return Filling(Model::load(arguments.model), arguments.get_input(), arguments.table,
                     arguments.create_fill_options());
    });
  });
}

void add_profile_command(CLI::App& app, Arguments& arguments) {
  CLI::App& command = *app.add_subcommand(
      "profile", "Show each column's type, its missing cells and what can be filled");
  command.usage(R"(Examples:
  cellfill profile data.csv
  cellfill profile data.csv --write-config policy.toml

Usage: cellfill profile IN [OPTIONS])");
  command
      .add_option("--write-config", arguments.write_config,
                  "Write a commented policy to edit, for fill --config")
      ->type_name("FILE.toml");
  command.add_flag("--json", arguments.json, "Print JSON, not a table");
  add_table_and_options(command, arguments);
  command.callback([&] {
    if (arguments.json && arguments.write_config == "-")
      throw UsageError("--json and --write-config both write to standard output.", "Name a file.");
    std::optional<OutputFile> config_file;
    if (!arguments.write_config.empty()) {
      const FileGuard guard(arguments.get_input(), arguments.fill);
      guard.check_outputs({{{"--write-config", arguments.write_config}}});
      config_file.emplace(arguments.write_config, guard.get_access_limit());
    }
    const Profile profile =
        cellfill::profile(arguments.get_input(), arguments.table, arguments.create_fill_options());
    if (config_file) {
      config_file->write(format_config(profile));
      config_file->commit();
    }
    if (arguments.write_config != "-")
      std::cout << (arguments.json ? to_json(profile) : to_text(profile));
    check_llm_failure(profile.fillable.llm);
  });
}

void add_evaluate_command(CLI::App& app, Arguments& arguments) {
  CLI::App& command =
      *app.add_subcommand("evaluate", "Measure accuracy: hide known cells, fill them, and compare");
  command.usage(R"(Examples:
  cellfill evaluate data.csv
  cellfill evaluate data.csv --column price --rate 0.1,0.3 --report accuracy.html

Usage: cellfill evaluate IN [OPTIONS])");
  using Mechanism = EvaluateOptions::Mechanism;
  const std::map<std::string, Mechanism> mechanisms{
      {"mcar", Mechanism::mcar}, {"mar", Mechanism::mar}, {"mnar", Mechanism::mnar}};
  const auto set_mechanism = [&, mechanisms](const std::string& name) {
    arguments.evaluation.mechanism = mechanisms.at(name);
  };
  command
      .add_option_function<std::string>("--mechanism", set_mechanism,
                                        "Hide cells at random (mcar, the default), by another "
                                        "column's value (mar), or by their own (mnar)")
      ->transform(CLI::IsMember(mechanisms, CLI::ignore_case).description(""))
      ->type_name("NAME");
  command
      .add_option("--rate", arguments.evaluation.rates,
                  "The fraction of the cells to hide, or several (default: 0.2)")
      ->type_name("P,Q")
      ->delimiter(',')
      ->allow_extra_args(false);
  command
      .add_option("--repeats", arguments.evaluation.repeats,
                  "Repeat with N different sets of cells (default: 1)")
      ->type_name("N");
  command
      .add_option("--report", arguments.evaluation.report,
                  "Plot accuracy against the rate; by default at 0.1, 0.3 and 0.5")
      ->type_name("FILE.html");
  command.add_flag("--json", arguments.json, "Print JSON, not a table");
  add_table_and_options(command, arguments);
  command.callback([&] {
    const Evaluation evaluation = evaluate(arguments.get_input(), arguments.evaluation,
                                           arguments.table, arguments.create_fill_options());
    std::cout << (arguments.json ? to_json(evaluation) : to_text(evaluation));
    check_llm_failure(evaluation.llm);
  });
}

void add_explain_command(CLI::App& app, Arguments& arguments) {
  CLI::App& command = *app.add_subcommand("explain", "Show why one cell was filled, or was not");
  command.usage(R"(Examples:
  cellfill fill data.csv -o filled.csv --evidence evidence.jsonl
  cellfill explain evidence.jsonl --row 27 --column city

Usage: cellfill explain FILE.jsonl --row N --column NAME)");
  command.add_option("FILE.jsonl", arguments.evidence_path, "The file that fill --evidence wrote")
      ->required()
      ->type_name("");
  command.add_option("--row", arguments.row, "The cell's row; the first row of data is 0")
      ->required()
      ->type_name("N");
  command.add_option("--column", arguments.column, "The cell's column")
      ->required()
      ->type_name("NAME");
  command.callback([&] {
    std::cout << to_text(
        find_explanation(arguments.evidence_path, arguments.row, arguments.column));
  });
}

void add_undo_command(CLI::App& app, Arguments& arguments) {
  CLI::App& command =
      *app.add_subcommand("undo", "Restore the cells that the last run wrote to a database");
  command.usage(R"(Examples:
  cellfill fill shop.db --table orders -o shop.db
  cellfill undo shop.db --table orders

A cell that has changed since the run keeps its value.

Usage: cellfill undo DATABASE --table NAME)");
  command.add_option("DATABASE", arguments.database, "A SQLite file or a postgresql:// URL")
      ->required()
      ->type_name("");
  command.add_option("--table", arguments.table.table, "The table")->type_name("NAME");
  command.add_flag("-q,--quiet", arguments.quiet, "Print no summary");
  command.callback([&] {
    const DatabaseChange change = undo(arguments.database, arguments.table.table);
    if (!arguments.quiet) std::cerr << to_text(change);
  });
}

// The parser's messages quote arguments.
std::string remove_passwords(std::string message, std::span<const char* const> arguments) {
  for (const std::string_view argument : arguments) {
    if (!argument.contains("://")) continue;
    const std::string_view value =
        argument.substr(argument.starts_with("--") ? argument.find('=') + 1 : 0);
    message = CLI::detail::find_and_replace(message, std::string(value), remove_password(value));
  }
  return message;
}

// The command line without the options that name outputs or decisions.
std::vector<std::string> remove_output_arguments(std::span<const char* const> arguments) {
  constexpr auto options = std::to_array<std::string_view>(
      {"-o", "--output", "--evidence", "--report", "--summary", "--decisions"});
  std::vector<std::string> command{"cellfill"};
  for (std::size_t i = 1; i < arguments.size(); ++i) {
    const std::string_view argument = arguments[i];
    const std::string_view name =
        argument.substr(0, argument.starts_with("--") ? argument.find('=') : 2);
    if (!std::ranges::contains(options, name)) {
      command.push_back(remove_password(argument));
    } else if (name == argument) {
      ++i;
    }
  }
  return command;
}

// Adds only the command `name` if there is one, because defining all options takes a millisecond.
void add_commands(CLI::App& app, Arguments& arguments, std::string_view name) {
  struct Command {
    std::string_view name;
    void (*add)(CLI::App&, Arguments&);
  };
  constexpr auto commands = std::to_array<Command>(
      {{"fill", add_fill_command},
       {"profile", add_profile_command},
       {"evaluate", add_evaluate_command},
       {"explain", add_explain_command},
       {"fit", add_fit_command},
       {"apply", add_apply_command},
       {"undo", add_undo_command},
       {"lake", [](CLI::App& parent, Arguments&) { add_lake_command(parent); }}});
  const bool is_command = std::ranges::contains(commands, name, &Command::name);
  for (const Command& command : commands) {
    if (!is_command || command.name == name) command.add(app, arguments);
  }
}

int parse_and_run(int argc, const char* const* argv) {
  CLI::App app("Fills the missing cells of a table, and shows why", "cellfill");
  app.formatter(std::make_shared<HelpFormatter>());
  app.usage(R"(Examples:
  cellfill profile data.csv                      See what is missing and what can be filled
  cellfill fill data.csv -o filled.csv           Fill it
  cellfill fill data.csv -o filled.csv --report review.html
                                                 Fill it, and review each fill in a browser
  cellfill fill --help                           List a command's options

Usage: cellfill COMMAND [OPTIONS])");
  app.set_version_flag("--version", "cellfill " + std::string(version()));
  app.require_subcommand(1);
  Arguments arguments;
  arguments.output.command = remove_output_arguments({argv, static_cast<std::size_t>(argc)});
  add_commands(app, arguments, argc > 1 ? argv[1] : "");
  if (argc == 1) {
    std::cerr << app.help();
    return kUsageError;
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    std::ostringstream message;
    if (app.exit(error, std::cout, message) == 0) return kSuccess;
    std::cerr << remove_passwords(message.str(), {argv, static_cast<std::size_t>(argc)});
    // The parser's message may quote an argument that has a password.
    record_parse_error(app, arguments, "the command line is invalid. See standard error.");
    return kUsageError;
  } catch (const Error& error) {
    if (!arguments.has_started) record_parse_error(app, arguments, error.what());
    throw;
  }
  return kSuccess;
}

}  // namespace

int run_command_line(int argc, const char* const* argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // A file size limit is then a write error, like a full disk.
  disable_prediction_caches();
  try {
    const int status = parse_and_run(argc, argv);
    if (!std::cout.flush()) throw Error({"standard output", ""}, "cannot be written.", "");
    return status;
  } catch (const std::exception& error) {
    std::cerr << "cellfill: " << error.what() << '\n';
    if (dynamic_cast<const CheckError*>(&error) != nullptr) return kCheckFailure;
    return dynamic_cast<const UsageError*>(&error) != nullptr ? kUsageError : kFailure;
  }
}

}  // namespace cellfill::cli
