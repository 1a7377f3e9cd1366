#include "cli/run_status.h"

#include "api/summary_file.h"
#include "cellfill/cellfill.h"

namespace cellfill::cli {

void add_summary_option(CLI::App& command, std::string& path) {
  command.add_option("--summary", path, "Write the run's status and counts, for programs")
      ->type_name("FILE.json");
}

void record_status(const FileGuard& guard, const OutputOptions& output,
                   const std::function<void()>& run) {
  try_write_status(guard, output, StatusScope::unguarded_file);
  try {
    run();
  } catch (const CheckError&) {
    throw;
  } catch (const std::exception& error) {
    try_write_status(guard, output, StatusScope::unguarded_file, error.what());
    throw;
  }
}

void record_parse_error(const CLI::App& app, const Arguments& arguments,
                        const std::string& message) {
  for (const CLI::App* command : app.get_subcommands()) {
    if (command->get_option_no_throw("--summary") == nullptr) continue;
    // Parsing stopped before every flag was stored in `arguments`.
    const auto get_value = [&](const std::string& flag, const std::string& fallback) {
      const CLI::Option* option = command->get_option_no_throw(flag);
      return option == nullptr || option->results().empty() ? fallback : option->results().back();
    };
    const OutputOptions& output = arguments.output;
    const bool is_fit = command->get_name() == "fit";  // It ignores the file's `summary`.
    try_write_status(FileGuard(get_value("IN", ""), arguments.fill),
                     {.path = get_value("--output", output.path),
                      .evidence = get_value("--evidence", output.evidence),
                      .report = get_value("--report", output.report),
                      .summary = get_value("--summary", is_fit ? "" : output.summary)},
                     StatusScope::earlier_summary, message);
  }
}

}  // namespace cellfill::cli
