#include "cli/arguments.h"

#include "cellfill/error.h"
#include "cli/progress_bar.h"
#include "cli/run_status.h"

namespace cellfill::cli {
namespace {

// The flag replaces the configuration file's value, also a list.
template <typename Value>
CLI::Option* add_value_option(CLI::App& app, const std::string& name, Value& value,
                              const std::string& type_name, const std::string& help) {
  return app.add_option(name, value, help)->type_name(type_name)->allow_extra_args(false);
}

// The flag's values follow those of the configuration file.
void add_appending_option(CLI::App& app, const std::string& name, std::vector<std::string>& list,
                          const std::string& type_name, const std::string& help) {
  app.add_option_function<std::vector<std::string>>(
         name, [&list](const std::vector<std::string>& values) { list.append_range(values); }, help)
      ->type_name(type_name)
      ->allow_extra_args(false);
}

// Unsets the configuration file's settings that contradict the command's flags.
void unset_contradicted_settings(const CLI::App& command, Arguments& arguments) {
  const auto get_values = [&](const std::string& flag) {
    const CLI::Option* option = command.get_option_no_throw(flag);
    return option == nullptr ? std::vector<std::string>() : option->results();
  };
  const auto has_flag = [&](const std::string& flag) { return !get_values(flag).empty(); };
  FillOptions& fill = arguments.fill;
  if (has_flag("--fill-all")) fill.exact_only = false;
  if (has_flag("--exact-only")) fill.fill_all = false;
  if (has_flag("--order-by") || has_flag("--group-by")) fill.use_order = true;
  if (has_flag("--no-order")) {
    fill.order_by.clear();
    fill.group_by.clear();
  }
  if (has_flag("--sources")) fill.method = "auto";
  if (has_flag("--method") && get_values("--method").back() != "auto") fill.sources.clear();
  for (const std::string& token : get_values("--missing"))
    std::erase(arguments.table.not_missing, token);
}

void add_config_option(CLI::App& command, Arguments& arguments, CommandSteps steps) {
  const auto load_file = [&command, &arguments, steps](const std::string& path) {
    load_config(path, arguments.table, arguments.fill, arguments.output, arguments);
    if (!steps.has_imputations) arguments.fill.imputations = 0;
    if (!steps.fills && arguments.fill.llm.dry_run)
      throw UsageError({path, ""}, "dry_run is true, but fit has no dry run.", "Use it with fill.");
    unset_contradicted_settings(command, arguments);
  };
  // The file is loaded first, so that the other flags override it.
  command
      .add_option_function<std::string>(
          "--config", load_file, "Read options, and a policy for each column, from this file")
      ->type_name("FILE.toml")
      ->callback_priority(CLI::CallbackPriority::First);
}

void add_table_options(CLI::App& app, TableOptions& table, CommandSteps steps) {
  add_appending_option(app, "--ignore", table.ignore, "NAME",
                       "Never use, store or send this column");
  add_appending_option(app, "--missing", table.missing, "[COLUMN=]TEXT",
                       "Treat this text as a missing cell, as in --missing age=-999");
  add_appending_option(app, "--not-missing", table.not_missing, "[COLUMN=]TEXT",
                       "Treat this text as a value, as in --not-missing country=NA");
  if (steps.trains) {
    add_appending_option(app, "--type", table.types, "NAME=KIND",
                         "Set a column's type: category, boolean, code, identifier, text, integer, "
                         "number, date, date:dmy or date:mdy");
    add_appending_option(app, "--bounds", table.bounds, "NAME=LOW:HIGH",
                         "Keep a column's fills in this range; either end may be empty");
  }
  app.add_flag("--header", table.header, "The first row names the columns (default: detected)");
  app.add_flag_callback(
      "--no-header", [&] { table.header = false; },
      "The first row is data, and the columns are named 1, 2, 3...");
  add_value_option(app, "--encoding", table.encoding, "NAME",
                   "The text encoding, such as windows-1252 (default: UTF-8)");
  add_value_option(app, "--sheet", table.sheet, "NAME",
                   "The workbook's sheet (default: the first with a table)");
  add_value_option(app, "--table", table.table, "NAME",
                   "The table, if IN is a SQLite file or a postgresql:// URL");
}

void add_policy_options(CLI::App& app, FillOptions& fill, CommandSteps steps) {
  add_value_option(app, "--column", fill.columns, "NAME",
                   "Fill only this column. With --lake or --llm, a new name adds a column");
  app.add_flag("--exact-only", fill.exact_only,
               "Write only values that are derived, copied or looked up; suggest the others");
  if (steps.fills) {
    add_value_option(app, "--min-confidence", fill.min_confidence, "P",
                     "Write a value only if it is correct with at least this probability, 0 to 1");
    app.add_flag("--fill-all", fill.fill_all, "Write the best guess, however uncertain it is");
    add_value_option(app, "--tolerance", fill.tolerances, "NAME=X[%]",
                     "Count an estimate as correct within X of the true value; days for a date "
                     "(default: a tenth of the interquartile range)");
  }
  if (!steps.has_imputations) return;
  add_value_option(app, "--imputations", fill.imputations, "M",
                   steps.fills ? "For statistics: write M random completions as one long table"
                               : "Let the model make up to M imputations (at least 20)")
      ->check([](const std::string& text) {
        return text.find_first_not_of('0') == std::string::npos || text.starts_with('-')
                   ? "M is " + text + ", but must be at least 1"
                   : "";
      });
}

void add_series_options(CLI::App& app, FillOptions& fill) {
  add_value_option(app, "--order-by", fill.order_by, "NAME",
                   "The column that orders the rows, such as a date");
  add_value_option(app, "--group-by", fill.group_by, "NAME",
                   "A column that tells the series apart, such as a sensor's name");
  app.add_flag_callback(
      "--no-order", [&] { fill.use_order = false; }, "Never use neighboring rows as evidence");
}

void add_run_options(CLI::App& app, FillOptions& fill, CommandSteps steps) {
  if (steps.trains) {
    add_value_option(app, "--sources", fill.sources, "A,B",
                     "Predict only with these: rules, lookup, patterns, models, llm")
        ->delimiter(',');
  }
  add_value_option(app, "--seed", fill.seed, "N", "The random seed (default: 0)");
  add_value_option(app, "--threads", fill.threads, "N",
                   "The number of threads (default: one for each core)");
}

void add_llm_options(CLI::App& app, LlmOptions& llm, CommandSteps steps) {
  add_value_option(app, "--llm", llm.model, "MODEL",
                   "The model to ask: a GGUF file, hf:OWNER/NAME, or a name at --llm-url");
  add_value_option(app, "--llm-url", llm.url, "URL",
                   "Send rows to this OpenAI-compatible endpoint");
  if (steps.fills)
    app.add_flag("--dry-run", llm.dry_run,
                 "Count the calls and tokens, and show a prompt; send and write nothing");
  add_value_option(app, "--max-calls", llm.max_calls, "N", "Make at most N calls (default: 500)");
  add_value_option(app, "--llm-concurrency", llm.concurrency, "N",
                   "Make N calls at a time (default: 8)");
  add_value_option(app, "--llm-timeout", llm.timeout_seconds, "SECONDS",
                   "The timeout of one call (default: 120)");
  add_value_option(app, "--llm-cache", llm.cache, "DIRECTORY|off",
                   "Where replies are cached (default: ~/.cache/cellfill)");
}

void add_paper_options(CLI::App& app, FillOptions& fill) {
  LdiOptions& ldi = fill.ldi;
  add_value_option(app, "--method", fill.method, "NAME",
                   "Follow the paper ldi or hybrid exactly (default: auto, which follows neither)");
  add_value_option(app, "--ldi-p", ldi.p, "P",
                   "ldi: the fraction of values that need a pattern (default: 0.8)");
  add_value_option(app, "--ldi-q", ldi.q, "Q",
                   "ldi: the fraction of a value's rows that must have its pattern (default: 0.8)");
  add_value_option(app, "--ldi-m", ldi.m, "M", "ldi: the values to sample (default: 10)");
  add_value_option(app, "--ldi-n", ldi.n, "N", "ldi: the rows to sample per value (default: 10)");
  add_value_option(app, "--examples", ldi.k, "K",
                   "ldi: the example rows in a prompt (default: 10)");
  app.add_flag("--all-columns", ldi.all_columns,
               "ldi: prompt with all columns, not only relevant ones");
  app.add_flag("--random-rows", ldi.random_rows, "ldi: prompt with random rows, not similar ones");
  add_value_option(
      app, "--coverage", fill.lookup.coverage, "P",
      "hybrid: the fraction of the missing cells that a lake table must cover (default: 0)")
      ->check(CLI::Range(0.0, 1.0).description(""));
}

void add_lookup_options(CLI::App& app, LookupOptions& lookup) {
  add_value_option(app, "--lake", lookup.lakes, "PATH",
                   "Look values up in this file, directory or built lake");
  add_value_option(app, "--on", lookup.on, "COLUMN[=LAKE_COLUMN]",
                   "Match rows by this column; repeat it for a composite key (default: detected)");
  add_value_option(app, "--lake-column", lookup.lake_column, "[TABLE:]NAME",
                   "Take the values from this column. Without --column, fill or add NAME");
  add_value_option(app, "--trust", lookup.trust, "FILE",
                   "How far to trust each web domain: lines of a domain and a score from 0 to 1");
  add_value_option(app, "--top-k", lookup.top_k, "K",
                   "Read at most K tables for a key (default: 1500; 100 with --method hybrid)");
}

}  // namespace

FillOptions Arguments::create_fill_options() const {
  FillOptions options = fill;
  if (!quiet) options.progress = create_progress_bar();
  return options;
}

void add_output_options(CLI::App& command, Arguments& arguments) {
  OutputOptions& output = arguments.output;
  output.path = "-";
  add_value_option(command, "-o,--output", output.path, "OUT",
                   "Write the filled table here, in the format of its extension, or as a "
                   "directory. It may be IN "
                   "(default: standard output)");
  add_value_option(command, "--report", output.report, "FILE.html",
                   "Write a page on which to accept, reject or correct the fills");
  add_value_option(command, "--decisions", arguments.fill.decisions, "FILE.jsonl",
                   "Apply the decisions that a reviewer downloaded from the report");
  add_value_option(command, "--evidence", output.evidence, "FILE.jsonl",
                   "Write each missing cell's value, confidence and reason");
  add_summary_option(command, output.summary);
  command.add_flag("--mark-filled", output.mark_filled,
                   "Add true/false columns that mark the filled cells");
}

void add_table_and_options(CLI::App& command, Arguments& arguments, CommandSteps steps) {
  command
      .add_option("IN", arguments.input_paths,
                  "The table: CSV, TSV, JSON, xlsx or Parquet, also compressed; a directory or "
                  "several files as one table; - is standard input")
      ->type_name("")
      ->required();
  add_config_option(command, arguments, steps);
  command.add_flag("-q,--quiet", arguments.quiet, "Print no summary and no progress bar");
  FillOptions& fill = arguments.fill;
  add_policy_options(*command.add_option_group("What to fill"), fill, steps);
  add_table_options(*command.add_option_group("Reading the table"), arguments.table, steps);
  if (steps.trains) {
    add_series_options(*command.add_option_group("Time series"), fill);
    add_lookup_options(*command.add_option_group("Looking values up in other tables"), fill.lookup);
  }
  add_llm_options(*command.add_option_group("Asking a language model"), fill.llm, steps);
  add_run_options(*command.add_option_group("Advanced"), fill, steps);
  if (steps.trains) add_paper_options(*command.add_option_group("Reproducing the papers"), fill);
}

}  // namespace cellfill::cli
