#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "cellfill/error.h"
#include "cellfill/export.h"
#include "cellfill/lake.h"
#include "cellfill/options.h"
#include "cellfill/results.h"
#include "cellfill/text.h"

// Every call throws Error for invalid input and UsageError for an invalid option. Threads may make
// any calls at the same time, also on one object.
namespace cellfill {

class Batches;
class FileGuard;
struct TableModel;

CELLFILL_API std::string_view version();

// A table to read. Copies are cheap.
struct CELLFILL_API Input {
  // CSV, JSON, xlsx or Parquet, optionally compressed; a directory of such files; a SQLite file; or
  // a postgresql:// URL. "-" is standard input.
  Input(std::string path) : path(std::move(path)) {}
  Input(const char* path) : path(path) {}
  // Several files with the same columns are one table, in the given order.
  explicit Input(std::vector<std::string> paths);
  // Reads the stream to its end and releases it. Its data is shared, and never changed.
  explicit Input(ArrowArrayStream* stream);

  std::string path;
  std::shared_ptr<const Batches> batches;
  std::vector<std::string> other_paths;  // The files that follow `path`.
};

// A run failed one of OutputOptions::checks. It wrote its summary, and no other output.
class CELLFILL_API CheckError : public Error {
 public:
  CheckError(const Error& error, Summary summary)
      : Error(error), summary_(std::make_shared<const Summary>(std::move(summary))) {}
  [[nodiscard]] const Summary& get_summary() const { return *summary_; }

 private:
  std::shared_ptr<const Summary> summary_;
};

// A model trained on one table, which fills others with the same columns. Immutable; copies are
// cheap.
class CELLFILL_API Model {
 public:
  // Trains on `options.columns`, or on all columns, whether or not they have missing cells.
  // Rows count as independent unless `order_by` or `group_by` is set.
  static Model fit(const Input& input, const TableOptions& table = {},
                   const FillOptions& options = {});

  // Both throw Error for a model that is truncated, corrupt or from a newer version.
  static Model load(const std::string& path);
  static Model from_bytes(std::string_view bytes);
  // The file is no more readable than the training table, and never replaces an input of fit().
  void save(const std::string& path) const;
  [[nodiscard]] std::string to_bytes() const;

  [[nodiscard]] const ModelSummary& summary() const { return summary_; }
  // The columns that identify a series. A job that fills a table in parts must not split a series.
  [[nodiscard]] const std::vector<std::string>& get_group_by() const;

 private:
  friend class Filling;
  Model(std::shared_ptr<const TableModel> table_model, std::string order_by, ModelSummary summary);

  std::shared_ptr<const TableModel> table_model_;
  std::string order_by_;
  ModelSummary summary_;
  std::shared_ptr<const FileGuard> training_files_;  // Null unless it was fitted here.
  std::shared_ptr<const FileGuard> model_file_;      // Null unless it was loaded from a file.
};

// An opened table and the options for filling it. Each write() gives the same fills, so the
// evidence can be requested later. Copies share their state.
class CELLFILL_API Filling {
 public:
  // Trains on the table itself, in the first write().
  explicit Filling(const Input& input, const TableOptions& table = {},
                   const FillOptions& options = {});
  // Uses only these options: columns, fill_all, min_confidence, llm, threads and progress.
  Filling(const Model& model, const Input& input, const TableOptions& table = {},
          const FillOptions& options = {});

  // Observed cells keep their bytes, and each file is written atomically.
  Summary write(const OutputOptions& output) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Reports a table's types, missing cells and dependencies, and what could be filled.
CELLFILL_API Profile profile(const Input& input, const TableOptions& table = {},
                             const FillOptions& options = {});

// Masks observed cells, fills them, and scores each source, the ensemble, and the mean or mode.
// Evaluates `options.columns`, else the columns with missing cells, else all columns.
CELLFILL_API Evaluation evaluate(const Input& input, const EvaluateOptions& test = {},
                                 const TableOptions& table = {}, const FillOptions& options = {});

// Restores the cells that the last run wrote to `table` of a SQLite file or a postgresql:// URL,
// except those that have changed since, in one transaction. Another call undoes the run before it.
CELLFILL_API DatabaseChange undo(const std::string& database, const std::string& table = "");

// Reads the record of one missing cell from an evidence file. `row` counts data rows from 0.
CELLFILL_API Explanation find_explanation(const std::string& evidence_path, std::size_t row,
                                          const std::string& column);

}  // namespace cellfill
