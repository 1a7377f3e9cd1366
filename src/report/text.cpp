#include "cellfill/text.h"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "report/formatting.h"
#include "report/grid.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

// Ends the line about a database.
std::string format_skipped_count(const DatabaseChange& change) {
  if (change.skipped_count == 0) return "\n";
  return fmt::format(" Cells left as another connection changed them: {}.\n",
                     fmt::group_digits(change.skipped_count));
}

constexpr std::size_t kNameWidth = 30;

// "40 patterns, 2 rules", the largest first. A single entry needs no count.
std::string format_counts(const std::map<std::string, std::size_t>& counts, bool always_count) {
  std::vector<std::pair<std::string, std::size_t>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& entry) { return entry.second; });
  std::vector<std::string> parts;
  for (const auto& [name, count] : sorted) {
    if (always_count) {
      parts.push_back(fmt::format("{}: {}", fmt::group_digits(count), name));
    } else {
      parts.push_back(sorted.size() == 1 ? name
                                         : fmt::format("{} {}", name, fmt::group_digits(count)));
    }
  }
  return fmt::to_string(fmt::join(parts, always_count ? "; " : ", "));
}

std::string format_expected_accuracy(const ColumnSummary& column) {
  if (column.expected_accuracy) return format_percent(*column.expected_accuracy);
  return column.typical_error.empty() && column.filled > 0 ? "untested" : "";
}

// Removes the columns that have only a header, and their entries in `alignments`.
void remove_empty_columns(std::vector<std::vector<std::string>>& rows, std::string& alignments) {
  for (std::size_t c = alignments.size(); c-- > 0;) {
    if (std::any_of(rows.begin() + 1, rows.end(), [&](const auto& row) { return !row[c].empty(); }))
      continue;
    for (std::vector<std::string>& row : rows)
      row.erase(row.begin() + static_cast<std::ptrdiff_t>(c));
    alignments.erase(c, 1);
  }
}

// Says what the quality columns of `header` mean.
std::string format_legend(std::span<const std::string> header) {
  std::vector<std::string_view> sentences;
  if (std::ranges::contains(header, "correct"))
    sentences.emplace_back("\"correct\" is the expected share of correct values");
  if (std::ranges::contains(header, "off by"))
    sentences.emplace_back("\"off by\" is an estimate's expected error");
  return sentences.empty() ? "" : fmt::format("{}.\n", fmt::join(sentences, ", and "));
}

// Notes quote cells and column names, so their control characters are replaced.
std::string join_notes(const std::vector<std::string>& notes,
                       std::span<const std::vector<OptionReference>> note_options,
                       const OptionFormatter& format_option) {
  std::string text;
  for (std::size_t i = 0; i < notes.size(); ++i) {
    const std::string note = i < note_options.size()
                                 ? replace_options(notes[i], note_options[i], format_option)
                                 : notes[i];
    text += truncate_for_display(note, note.size()) + '\n';
  }
  return text;
}

std::string format_missing_tokens(const Summary& summary) {
  std::map<std::string, std::vector<std::string>> columns;
  for (const ColumnSummary& column : summary.columns) {
    for (const auto& [token, count] : column.markers)
      columns[token].push_back(truncate_for_display(column.name, kNameWidth));
  }
  std::vector<std::string> parts;
  for (const auto& [token, names] : columns) {
    const std::string location = names.size() > 4 ? format_count(names.size(), "column")
                                                  : fmt::to_string(fmt::join(names, ", "));
    parts.push_back(fmt::format("\"{}\" in {}", truncate_for_display(token), location));
  }
  return parts.empty() ? "" : fmt::format("Taken as gaps: {}.\n", fmt::join(parts, "; "));
}

std::string format_llm_use(const LlmUse& use, const OptionFormatter& format_option) {
  std::string text = fmt::format("LLM: {}, {} and {}", format_count(use.calls, "call"),
                                 format_count(use.prompt_tokens, "prompt token"),
                                 format_count(use.reply_tokens, "reply token"));
  if (use.dry_run)
    text = fmt::format("A real run would make at most {}, with about {}",
                       format_count(use.calls, "call"),
                       format_count(use.prompt_tokens, "prompt token"));
  if (use.cached > 0)
    text += fmt::format("; {} from the cache, worth {}", format_count(use.cached, "answer"),
                        format_count(use.cached_tokens, "token"));
  text += ".\n";
  if (use.over_budget > 0)
    text += fmt::format("{} left {} unasked. Raise it, or run again to go on.\n",
                        format_option ? format_option("--max-calls") : "--max-calls",
                        format_count(use.over_budget, "question"));
  return use.prompt.empty() ? text : text + "One of the prompts:\n\n" + use.prompt;
}

std::string format_convergence(const SamplerSummary& sampler) {
  if (sampler.sweeps == 0) return "";
  const std::string outcome = fmt::format("{}; the largest R-hat is {:.2f}",
                                          format_count(sampler.sweeps, "sweep"), sampler.r_hat);
  if (sampler.converged) return fmt::format("The sampler converged in {}.\n", outcome);
  return fmt::format(
      "Warning: the sampler did not converge in {}. Pooled intervals may be too narrow. Check the "
      "report's traces, and ignore columns that are mostly empty or redundant.\n",
      outcome);
}

std::string format_summary(const Summary& summary, std::string_view verb,
                           const OptionFormatter& format_option) {
  std::size_t missing_count = 0;
  std::size_t filled_count = 0;
  std::vector<std::vector<std::string>> rows{
      {"column", "gaps", "filled", "correct", "off by", "from", "left empty, and why"}};
  for (const ColumnSummary& column : summary.columns) {
    missing_count += column.gaps;
    filled_count += column.filled;
    rows.push_back({truncate_for_display(column.name, kNameWidth),
                    fmt::to_string(fmt::group_digits(column.gaps)),
                    fmt::to_string(fmt::group_digits(column.filled)),
                    summary.sampler ? "" : format_expected_accuracy(column),
                    truncate_for_display(column.typical_error),
                    format_counts(column.sources, false), format_counts(column.reasons, true)});
  }
  std::string text = fmt::format("No gaps to fill in {}.\n", format_count(summary.rows, "row"));
  std::string alignments = "lrrrrll";
  remove_empty_columns(rows, alignments);
  if (missing_count > 0 && summary.sampler) {
    rows[0][2] = "drawn";
    text = fmt::format("Drew {} of {} in {}, for {}.\n\n{}\n{}", fmt::group_digits(filled_count),
                       format_count(missing_count, "gap"), format_count(summary.rows, "row"),
                       format_count(summary.sampler->imputations, "imputation"),
                       format_grid(rows, alignments), format_convergence(*summary.sampler));
  } else if (missing_count > 0) {
    text = fmt::format("{} {} of {} in {}.\n\n{}\n{}", verb, fmt::group_digits(filled_count),
                       format_count(missing_count, "gap"), format_count(summary.rows, "row"),
                       format_grid(rows, alignments), format_legend(rows[0]));
  }
  text += join_notes(describe_lookups(summary), {}, format_option);
  text += format_missing_tokens(summary);
  text += join_notes(summary.notes, summary.note_options, format_option);
  if (summary.llm) text += format_llm_use(*summary.llm, format_option);
  if (const auto& change = summary.database) {
    text +=
        change->run == 0
            ? fmt::format("Table {} is unchanged.", quote_text(change->table))
            : fmt::format("Cells written to table {}: {}. They are run {} in cellfill_evidence.",
                          quote_text(change->table), fmt::group_digits(change->written_count),
                          change->run);
    text += format_skipped_count(*change);
  }
  if (!summary.evidence_path.empty())
    text += fmt::format("The evidence is in {}.\n", summary.evidence_path);
  if (text.ends_with("\n\n")) text.pop_back();
  return text;
}

}  // namespace

std::vector<std::string> describe_lookups(const Summary& summary) {
  std::vector<std::string> sentences;
  for (const ColumnSummary& column : summary.columns) {
    if (!column.lookup) continue;
    const auto& [table, key, matched, absent, ambiguous, blank] = *column.lookup;
    sentences.push_back(fmt::format(
        "{}: looked up in {} on {}: {} matched, {} absent, {} ambiguous, {} blank.",
        truncate_for_display(column.name, kNameWidth), table, key, fmt::group_digits(matched),
        fmt::group_digits(absent), fmt::group_digits(ambiguous), fmt::group_digits(blank)));
  }
  return sentences;
}

std::string format_tolerance(const Explanation& explanation) {
  const double tolerance = explanation.tolerance.value_or(0);
  const std::string_view date_unit = tolerance == 1 ? " day" : " days";
  // More digits are noise, and an exponent is harder to read than a large integer.
  return fmt::format(
      "±{}{}",
      tolerance < 1000 ? fmt::format("{:.4g}", tolerance) : fmt::format("{:.0f}", tolerance),
      explanation.period ? date_unit : "");
}

std::string to_text(const DatabaseChange& undone) {
  return fmt::format("Undid run {} of table {}. Cells restored: {}.{}", undone.run,
                     quote_text(undone.table), fmt::group_digits(undone.written_count),
                     format_skipped_count(undone));
}

std::string to_text(const Summary& summary) { return to_text(summary, {}); }
std::string to_text(const ModelSummary& model) { return to_text(model, {}); }
std::string to_text(const Profile& profile) { return to_text(profile, {}); }

std::string to_text(const Summary& summary, const OptionFormatter& format_option) {
  std::string_view verb = "Filled";
  if (summary.llm && summary.llm->dry_run) {
    verb = "Nothing was sent or written. Without the LLM, fill would fill";
  } else if (!std::ranges::all_of(summary.checks, &CheckResult::passed)) {
    verb = "A check failed. The run would have filled";
  }
  return format_summary(summary, verb, format_option);
}

std::string to_text(const ModelSummary& model, const OptionFormatter& format_option) {
  const auto join_names = [](const std::vector<std::string>& names) {
    std::vector<std::string> display_names;
    for (const std::string& name : names) display_names.push_back(truncate_for_display(name));
    return names.empty() ? "no column" : fmt::to_string(fmt::join(display_names, ", "));
  };
  std::string text = fmt::format("Learned from {} to fill: {}.\nThe model stores values of: {}.\n",
                                 format_count(model.rows, "row"), join_names(model.fills),
                                 join_names(model.stored));
  text += join_notes(model.notes, model.note_options, format_option);
  return model.llm ? text + format_llm_use(*model.llm, format_option) : text;
}

std::string to_text(const Profile& profile, const OptionFormatter& format_option) {
  std::vector<std::vector<std::string>> rows{{"column", "type", "distinct", "gaps", "most common"}};
  std::string dependencies;
  for (const ColumnProfile& column : profile.columns) {
    rows.push_back({truncate_for_display(column.name, kNameWidth), column.kind,
                    fmt::to_string(fmt::group_digits(column.distinct)),
                    fmt::to_string(fmt::group_digits(column.gaps)),
                    truncate_for_display(column.example, 40)});
    for (const Dependency& dependency : column.dependencies) {
      dependencies +=
          fmt::format("  {} has text that indicates {}, for {:.0f}% of the values sampled\n",
                      truncate_for_display(dependency.column), truncate_for_display(column.name),
                      100 * dependency.support);
      for (std::size_t i = 0; i < std::min<std::size_t>(3, dependency.values.size()); ++i) {
        const auto& [value, patterns] = dependency.values[i];
        dependencies += fmt::format("    \"{}\" → {}\n", truncate_for_display(patterns.front(), 40),
                                    truncate_for_display(value, 40));
      }
    }
  }
  if (!dependencies.empty()) dependencies = "Dependencies:\n" + dependencies + '\n';
  return fmt::format(
      "{} and {}.\n\n{}\n{}{}", format_count(profile.fillable.rows, "row"),
      format_count(profile.columns.size(), "column"), format_grid(rows, "llrrl"), dependencies,
      format_summary(profile.fillable, "The command fill would fill", format_option));
}

std::string to_text(const Explanation& explanation) {
  std::string text =
      fmt::format("Row {}, {}: ", explanation.row, truncate_for_display(explanation.column));
  if (explanation.value) {
    text += fmt::format("\"{}\", from {}\n", truncate_for_display(*explanation.value, 200),
                        truncate_for_display(explanation.source));
  } else {
    text += fmt::format("left empty: {}\n", truncate_for_display(explanation.reason, 200));
    if (explanation.best_guess)
      text += fmt::format("  The best guess was \"{}\".\n",
                          truncate_for_display(*explanation.best_guess));
  }
  if (explanation.confidence) {
    text += fmt::format("  Confidence: {}{}\n", format_percent(*explanation.confidence),
                        explanation.tolerance ? " within " + format_tolerance(explanation) : "");
  }
  const auto& interval = explanation.interval;
  const auto& period = explanation.period;
  if (interval && interval->first < interval->second) {
    text += fmt::format("  90% interval: {} to {}\n", interval->first, interval->second);
  } else if (period && period->first != period->second) {
    text += fmt::format("  90% interval: {} to {}\n", truncate_for_display(period->first),
                        truncate_for_display(period->second));
  }
  for (const Evidence& evidence : explanation.evidence) {
    text += "  - " + truncate_for_display(evidence.text, 2000);
    if (!evidence.rows.empty()) {
      text += fmt::format(" (row{} {})", evidence.rows.size() == 1 ? "" : "s",
                          fmt::join(evidence.rows, ", "));
    }
    text += '\n';
  }
  return text;
}

}  // namespace cellfill
