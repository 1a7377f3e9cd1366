#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cellfill/arrow.h"
#include "cellfill/error.h"
#include "cellfill/results.h"

namespace cellfill {

// How to read a table and what its cells mean. Every default is inferred from the data.
struct TableOptions {
  // "TEXT" or "COLUMN=TEXT": tokens that do, or do not, denote a missing cell. Case-insensitive.
  std::vector<std::string> missing;
  std::vector<std::string> not_missing;
  // "COLUMN=KIND", with KIND one of category, boolean, code, identifier, text, number, integer,
  // date, date:dmy, date:mdy.
  std::vector<std::string> types;
  // "COLUMN=LOW:HIGH": limits on a numeric column's fills. Either side may be empty.
  std::vector<std::string> bounds;
  // Columns that are never used, stored or sent.
  std::vector<std::string> ignore;
  // Without a header, columns are named 1, 2, 3... Unset: there is one, unless it looks like data.
  std::optional<bool> header;
  // An ICU converter name. Empty means UTF-8, or whatever a byte order mark says.
  std::string encoding;
  // A workbook's sheet. Empty means the first that contains a table.
  std::string sheet;

  // In `column`, the text `spelling` stands for `value`. Observed cells keep their text.
  struct Alias {
    std::string column;
    std::string spelling;
    std::string value;
  };
  std::vector<Alias> aliases;
  // Where settings were read from, by their text in the lists above. Errors cite it.
  std::map<std::string, Error::Place> places;
  // A database's table or view: NAME or SCHEMA.NAME. Empty means its only one.
  std::string table;
};

// Receives the current step and its progress. Called from any thread, one call at a time.
// An exception that it throws stops the work.
using Progress = std::function<void(std::string_view step, std::size_t done, std::size_t total)>;

class Batches;

// A table in memory that serves as part of a lake.
struct LakeFrame {
  std::string name;                        // The evidence cites it.
  std::shared_ptr<const Batches> batches;  // Those of an Input that was made from a stream.
};

// Where and how to look values up.
struct LookupOptions {
  // Built lakes, or directories and files that are indexed at each use.
  std::vector<std::string> lakes;
  // A file with a domain and its score, from 0 to 1, on each line. Empty means none.
  std::string trust;
  // The tables that are read for one key. Unset: 1,500, or 100 under the hybrid method.
  std::optional<std::size_t> top_k;
  // Under the hybrid method, the fraction of the missing cells that the top table must cover.
  double coverage = 0;
  // "COLUMN" or "COLUMN=LAKE_COLUMN": the parts of the key. Empty means that it is detected.
  std::vector<std::string> on;
  // "NAME" or "TABLE:NAME": where the values come from. Empty means that it is detected.
  std::string lake_column;
  std::vector<LakeFrame> frames;

  [[nodiscard]] bool has_lake() const { return !lakes.empty() || !frames.empty(); }
};

// Which LLM to call, and its limits. The key comes from OPENAI_API_KEY or CELLFILL_API_KEY.
struct LlmOptions {
  // A GGUF file or hf:OWNER/NAME, which llama-server runs here, or a model at `url`. Empty means
  // none.
  std::string model;
  // An OpenAI-compatible endpoint. Without it, no data leaves the machine.
  std::string url;
  // Cached replies do not count. The default keeps a first run to cents.
  std::size_t max_calls = 500;
  unsigned concurrency = 8;
  double timeout_seconds = 120;  // For one attempt of one call.
  // The reply cache's directory. Empty means the user's cache directory; "off" disables it.
  std::string cache;
  // A file of the certificates to trust. Empty means SSL_CERT_FILE, or else libcurl's own.
  std::string certificates;
  // Count the calls and show a prompt, but send and write nothing.
  bool dry_run = false;
};

// The LDI paper's parameters, for its method.
struct LdiOptions {
  double p = 0.8;      // The fraction of the sampled values that need a unique pattern.
  double q = 0.8;      // The fraction of a value's rows in which a pattern must occur.
  std::size_t m = 10;  // Values sampled.
  std::size_t n = 10;  // Rows sampled for each value.
  std::size_t k = 10;  // Example rows in a prompt.
  // The paper's ablations. Both together are its FMW baseline.
  bool all_columns = false;
  bool random_rows = false;
};

// The policy for one column. What it sets overrides the general options, and a model keeps it.
struct ColumnOptions {
  std::string name;
  // "auto", "never", "exact" as exact_only, or "all" as fill_all. Empty means unset.
  std::string fill;
  // In place of the sources: "constant" with `value`, "forward", "linear", "median" or "mode", each
  // within FillOptions::group_by. Empty means none.
  std::string method;
  std::optional<std::string> value;
  std::optional<double> min_confidence;
  std::string tolerance;        // "X" or "X%". FillOptions::tolerances overrides it.
  std::vector<std::string> on;  // These two are as in LookupOptions.
  std::string lake_column;
  Error::Place place;  // Where it was read from. Errors cite it.
};

// A reviewer's decision on one missing cell.
struct Decision {
  enum class Action : std::uint8_t { accept, reject, replace };

  std::size_t row = 0;  // Data rows count from 0.
  std::string column;
  Action action = Action::accept;
  // The text to write. Without one, `accept` takes the current fill or suggestion.
  std::optional<std::string> value;
  std::string row_hash;  // Explanation::row_hash at the time of the review. Empty means unchecked.
  Error::Place place;    // Where it was read from. Errors cite it.
};

// What to train, and which predictions to write.
struct FillOptions {
  // The columns to fill. Empty means every column with missing cells. With a lake or an LLM, a name
  // that the table lacks is added.
  std::vector<std::string> columns;
  // The sources to use. Empty means all.
  std::vector<std::string> sources;
  // "auto", or "ldi" or "hybrid" to follow that paper exactly.
  std::string method = "auto";
  LookupOptions lookup;
  LlmOptions llm;
  LdiOptions ldi;
  // Write the best prediction wherever there is one, else the median or the mode.
  bool fill_all = false;
  // Fill only at or above this confidence. Unset: more probably correct than not.
  std::optional<double> min_confidence;
  // Whether neighboring rows may serve as evidence.
  bool use_order = true;
  // The column that orders the rows. Empty means the table's own order.
  std::string order_by;
  // 0 means one for each core. The result is the same for any number.
  unsigned threads = 0;
  std::uint64_t seed = 0;
  Progress progress;

  // "COLUMN=X" or "COLUMN=X%": an estimate within this distance of the true value is correct. For a
  // date, X is in days. By default it is a tenth of the column's interquartile range.
  std::vector<std::string> tolerances;
  // With a model: the columns to treat as drifted. Unset: the table is tested. A job that fills a
  // table in parts tests one sample, and passes its Summary::drifted_columns to every part.
  std::optional<std::vector<std::string>> drifted_columns;

  // With `order_by`, the columns that identify one series. In a fill, both are detected by default.
  std::vector<std::string> group_by;
  // Write this many random completions as one long table, in place of the single best one: `.imp`
  // (0 is the input), `.id` (from 1), then the input's columns. 0 means a single fill.
  std::size_t imputations = 0;
  // Write only values that are derived, copied or looked up. The others become suggestions.
  bool exact_only = false;
  std::vector<ColumnOptions> column_options;
  // A reviewer's decisions: those of a JSON Lines file, unless this is empty, and those in memory.
  std::string decisions;
  std::vector<Decision> decision_list;
  // The file from which load_config() read these options. No output may replace it.
  std::string config;

  [[nodiscard]] bool adds_columns() const { return lookup.has_lake() || !llm.model.empty(); }
};

// Which observed cells evaluate() masks.
struct EvaluateOptions {
  // Cells are masked at random, by another column's value, or by their own: the largest numbers
  // and the rarest texts.
  enum class Mechanism : std::uint8_t { mcar, mar, mnar };
  Mechanism mechanism = Mechanism::mcar;
  // The fraction of each column's observed cells. Each rate is evaluated separately.
  // Empty means 0.2, or for a report 0.1, 0.3 and 0.5.
  std::vector<double> rates;
  unsigned repeats = 1;
  // An HTML page that plots accuracy against the rate. Empty means none.
  std::string report;
};

// Conditions for writing a run's output. A run that fails one throws CheckError.
struct CheckOptions {
  // The largest fraction of the missing cells that may stay empty.
  std::optional<double> max_unfilled_fraction;
  // The largest fraction of any one column's cells that may be filled.
  std::optional<double> max_filled_fraction;
  // With a model: fail if any column has drifted.
  bool fail_on_drift = false;
};

// Where the results go.
struct OutputOptions {
  // The filled table's file, in the format that its extension names. "-" is standard output, and
  // empty means none. If it names the input, the evidence is always written. For a data set, it is
  // a directory. If it names the input's database, the table is updated there.
  std::string path;
  // In place of a file, a stream to set up with the filled table. The caller releases it.
  ArrowArrayStream* table = nullptr;
  // A JSON Lines file with one line for each missing cell. Empty means none.
  std::string evidence;
  // Called for each missing cell, by row and then column.
  std::function<void(const Explanation&)> on_gap;
  // An HTML page for reviewing the fills. Empty means none.
  std::string report;
  // Add a true/false column beside each column that is being filled.
  bool mark_filled = false;
  // The arguments that repeat this run, without its outputs. The report shows them.
  std::vector<std::string> command;
  // A JSON file with the Summary, for programs. Empty means none.
  std::string summary;
  CheckOptions checks;
};

}  // namespace cellfill
