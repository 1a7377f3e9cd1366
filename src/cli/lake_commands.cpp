#include "cli/lake_commands.h"

#include <iostream>

#include "cellfill/lake.h"
#include "cli/progress_bar.h"

namespace cellfill::cli {
namespace {

struct LakeArguments {
  std::string lake;
  std::vector<std::string> operands;
  LakeOptions options;
  bool quiet = false;
  std::size_t limit = 10;
  std::size_t table = 0;
};

void add_build_options(CLI::App& command, const std::shared_ptr<LakeArguments>& arguments,
                       bool add) {
  command
      .add_option("PATH", arguments->operands,
                  "Files, directories, archives, crawls or other lakes")
      ->required()
      ->type_name("");
  command
      .add_option("--threads", arguments->options.threads,
                  "The number of threads (default: one for each core)")
      ->type_name("N");
  command
      .add_option("--encoding", arguments->options.encoding,
                  "For files that are not UTF-8, as in windows-1252")
      ->type_name("NAME");
  command.add_flag("-q,--quiet", arguments->quiet, "No summary and no progress bar");
  command.callback([arguments, add] {
    LakeOptions options = arguments->options;
    options.add = add;
    if (!arguments->quiet) options.progress = create_progress_bar();
    const LakeBuild build = build_lake(arguments->operands, arguments->lake, options);
    options.progress = nullptr;
    if (!arguments->quiet) std::cerr << to_text(build);
  });
}

}  // namespace

void add_lake_command(CLI::App& app) {
  const auto arguments = std::make_shared<LakeArguments>();
  CLI::App& lake = *app.add_subcommand("lake", "Index pages and spreadsheets for fill --lake")
                        ->require_subcommand(1);
  lake.usage(R"(Examples:
  cellfill lake build exports/ pages.zip -o company.lake
  cellfill lake search company.lake "unit price"
  cellfill fill orders.csv --lake company.lake -o filled.csv

Usage: cellfill lake COMMAND [OPTIONS])");
  const auto add_lake_subcommand = [&](const std::string& name,
                                       const std::string& help) -> CLI::App& {
    CLI::App& command = *lake.add_subcommand(name, help)->usage("");
    command.add_option("LAKE", arguments->lake, "The lake's directory")->required()->type_name("");
    return command;
  };
  CLI::App& build = *lake.add_subcommand("build", "Build a lake, or replace one")->usage("");
  build.add_option("-o,--output", arguments->lake, "The lake's directory")
      ->required()
      ->type_name("LAKE");
  add_build_options(build, arguments, false);
  add_build_options(add_lake_subcommand("add", "Add files to a lake, or update them"), arguments,
                    true);

  CLI::App& remove = add_lake_subcommand("remove", "Remove files from a lake");
  remove.add_option("PATH", arguments->operands, "Files or directories, which need not exist")
      ->required()
      ->type_name("");
  remove.add_flag("-q,--quiet", arguments->quiet, "No summary");
  remove.callback([arguments] {
    const std::size_t count = remove_from_lake(arguments->operands, arguments->lake);
    if (!arguments->quiet)
      std::cerr << "Removed " << count << (count == 1 ? " table.\n" : " tables.\n");
  });

  CLI::App& search = add_lake_subcommand("search", "Find tables");
  search.add_option("QUERY", arguments->operands, "Each a name, or words of a header or a title")
      ->required()
      ->type_name("");
  search.add_option("--limit", arguments->limit, "List at most N tables (default: 10)")
      ->type_name("N");
  search.callback([arguments] {
    std::cout << to_text(search_lake(arguments->lake, arguments->operands, arguments->limit));
  });

  CLI::App& show = add_lake_subcommand("show", "Print one table as CSV");
  show.add_option("TABLE", arguments->table, "Its number, as search prints it")
      ->required()
      ->type_name("");
  show.callback(
      [arguments] { std::cout << to_csv(lake_table(arguments->lake, arguments->table)); });

  add_lake_subcommand("info", "Show a lake's size").callback([arguments] {
    std::cout << to_text(lake_info(arguments->lake));
  });
}

}  // namespace cellfill::cli
