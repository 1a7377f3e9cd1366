#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cellfill/option_reference.h"

namespace cellfill {

// One item of support for a value, in words that a person can check.
struct Evidence {
  std::string source;
  std::string text;
  std::vector<std::size_t> rows;  // The observed rows that support it. Data rows count from 0.
};

// The outcome for one missing cell.
struct Explanation {
  std::size_t row = 0;
  std::string column;
  std::string original;              // The input text: empty, or a token such as NA.
  std::optional<std::string> value;  // Unset if the cell stays as it was.
  // The probability that the value is correct: exactly, or for an estimate within `tolerance`.
  std::optional<double> confidence;
  std::optional<std::pair<double, double>> interval;          // 90%, for numbers.
  std::optional<std::pair<std::string, std::string>> period;  // 90%, for dates.
  std::string source;
  std::vector<Evidence> evidence;
  std::string reason;                     // Why the cell stays as it was.
  std::optional<std::string> best_guess;  // The rejected prediction, if there was one.
  // For an estimate, the distance from the true value within which it is correct. For a date, in
  // days.
  std::optional<double> tolerance;
  std::string row_hash;  // Identifies the row's content, for a Decision.
};

// How the rows of a column's missing cells matched the lake table that serves it best.
struct LookupSummary {
  std::string table;
  std::string key;  // Such as `customer_id = id`.
  std::size_t matched = 0;
  std::size_t absent = 0;     // The lake has no value for the row's key.
  std::size_t ambiguous = 0;  // It has different values.
  std::size_t blank = 0;      // The row lacks its key.
};

struct ColumnSummary {
  std::string name;
  std::string kind;
  std::size_t gaps = 0;
  std::size_t filled = 0;
  std::optional<double> expected_accuracy;     // Mean confidence of the exact fills.
  std::string typical_error;                   // Mean expected error of the estimated fills.
  std::map<std::string, std::size_t> sources;  // Fills by source.
  std::map<std::string, std::size_t> reasons;  // Cells left as they were, by reason.
  std::map<std::string, std::size_t> markers;  // Missing cells by non-empty token.
  std::optional<LookupSummary> lookup;
  std::optional<double> expected_error;  // `typical_error` as a number; in days for a date.
};

struct LlmUse {
  std::size_t calls = 0;
  std::size_t prompt_tokens = 0;
  std::size_t reply_tokens = 0;
  std::size_t empty_replies = 0;
  std::size_t cached = 0;  // Replies that needed no call.
  std::size_t cached_tokens = 0;
  std::size_t over_budget = 0;  // Prompts that max_calls left unsent.
  std::string failure;          // If not empty, why the run continued without the LLM.
  bool dry_run = false;         // The counts are then the most that a real run would need.
  std::string prompt;           // An example of the prompts that a dry run counted.
  std::vector<OptionReference> failure_options;  // The options that `failure` mentions.
};

// The outcome of multiple imputation's convergence check.
struct SamplerSummary {
  std::size_t imputations = 0;
  std::size_t sweeps = 0;  // Of each chain. 0 if the training table was complete, and needed none.
  double r_hat = 1;        // The largest split R-hat of any column.
  bool converged = true;
};

// What one transaction did to a database's table.
struct DatabaseChange {
  std::string table;
  std::size_t run = 0;  // Its number in the table cellfill_evidence. 0 if no cell was written.
  std::size_t written_count = 0;
  std::size_t skipped_count = 0;  // The cells that another connection had changed or deleted.
};

// A model's results on a table's observed cells, where they are clearly worse than it expects. A
// value is correct if it is exact, or for an estimate within its 90% interval.
struct Drift {
  std::string column;
  std::size_t tested_count = 0;
  double expected_accuracy = 0;
  double accuracy = 0;
};

// The outcome of one of CheckOptions.
struct CheckResult {
  std::string name;  // Its key in [checks].
  bool passed = true;
  double value = 0;
  double limit = 0;
  std::string message;  // The finding, with its counts and columns.
};

// Wall-clock seconds.
struct Timings {
  double read_seconds = 0;
  double train_seconds = 0;
  double fill_seconds = 0;  // Includes writing, which overlaps it.
};

struct Summary {
  std::size_t rows = 0;
  std::vector<ColumnSummary> columns;  // The requested columns that have missing cells.
  std::vector<std::string> notes;      // Inferences about the input, and warnings.
  std::optional<LlmUse> llm;
  std::string evidence_path;                               // Empty if no evidence file was written.
  std::vector<std::vector<OptionReference>> note_options;  // By note, the options it mentions.
  // With a model: the columns on whose observed cells it is clearly worse than it expects.
  std::vector<std::string> drifted_columns;
  std::optional<SamplerSummary> sampler;   // Set if FillOptions::imputations is.
  std::optional<DatabaseChange> database;  // Set if a database was updated.
  std::vector<Drift> drift;                // The measurements behind `drifted_columns`.
  std::vector<CheckResult> checks;
  Timings timings;
  // Why cells are missing: those of `notes` that the missingness model found.
  std::vector<std::string> findings;
};

// A column whose substrings indicate the values of another: LDI's (p,q)-approximate dependency.
struct Dependency {
  struct Marked {
    std::string value;
    std::vector<std::string> patterns;  // Longest first.
  };
  std::string column;
  double support = 0;  // The fraction of the sampled values that have a unique pattern.
  std::vector<Marked> values;
};

struct ColumnProfile {
  std::string name;
  std::string kind;
  std::size_t distinct = 0;
  std::size_t gaps = 0;
  std::string example;
  std::vector<Dependency> dependencies;
};

// Describes a trained model.
struct ModelSummary {
  std::size_t rows = 0;
  std::vector<std::string> inputs;  // The columns that it expects.
  std::vector<std::string> fills;   // The columns that it can fill.
  std::vector<std::string> stored;  // The columns whose values it stores or reveals.
  std::vector<std::string> notes;
  std::optional<LlmUse> llm;  // Like the notes, it is not saved with the model.
  std::vector<std::vector<OptionReference>> note_options;  // By note, the options it mentions.
};

struct Profile {
  std::vector<ColumnProfile> columns;
  Summary fillable;  // What `fill` would do with the same options.
};

// One method's scores on one column's masked cells. All metrics but the last two cover its best
// prediction for every cell, as --fill-all would write it.
struct Score {
  std::string column;
  std::string method;  // "mean", "mode", a source, or "all".
  double rate = 0;
  std::size_t cells = 0;
  double exact = 0;
  std::optional<double> rouge1;  // For text: the F1 of the words.
  std::optional<double> nrmse;   // For numeric columns, as are r2 and mape_accuracy.
  std::optional<double> r2;
  std::optional<double> mape_accuracy;  // 100 - MAPE, without true zeros.
  double coverage = 0;                  // The fraction that passes the threshold and is filled.
  std::optional<double> exact_when_filled;
};

struct Evaluation {
  std::vector<Score> scores;  // By rate, column and method.
  std::optional<LlmUse> llm;
};

}  // namespace cellfill
