#include "api/fill_run.h"

#include <fmt/format.h>
#include <tbb/task_group.h>

#include "api/cell_note.h"
#include "base/option_text.h"
#include "base/parallel.h"
#include "cellfill/text.h"
#include "imputation/batch_imputation.h"
#include "imputation/explanation.h"
#include "imputation/key_matches.h"
#include "imputation/reviewer_decisions.h"
#include "text/unicode.h"

namespace cellfill {

// A spreadsheet program loads a drawing object for each note, which dominates its time to open.
constexpr std::size_t kMaxNoteCount = 10'000;
// Bounds memory. Further threads share the chunks of these batches.
constexpr std::size_t kMaxStartedBatchCount = 3;

namespace {

std::pair<std::size_t, std::size_t> get_cell_position(const CellPatch& cell) {
  return {cell.row, cell.column};
}

}  // namespace

struct FillRun::BatchResult {
  Dataset::Batch batch;
  std::vector<FillDecision> decisions;
  std::vector<CellPatch> cells;
  std::vector<Explanation> explanations;
  std::vector<std::string> evidence_chunks;
};

// Decides one batch asynchronously.
class FillRun::BatchTask {
 public:
  BatchTask(const FillRun& run, std::size_t batch) {
    group_.run([this, &run, batch] {
      try {
        result_ = run.decide_batch(batch);
      } catch (...) {
        error_ = std::current_exception();
      }
    });
  }
  BatchTask(const BatchTask&) = delete;
  BatchTask& operator=(const BatchTask&) = delete;
  ~BatchTask() {
    group_.cancel();
    group_.wait();
  }

  // The calling thread runs other tasks while it waits.
  BatchResult take_result() {
    group_.wait();
    if (error_) std::rethrow_exception(error_);
    return std::move(result_);
  }

 private:
  BatchResult result_;
  std::exception_ptr error_;
  tbb::task_group_context context_{tbb::task_group_context::isolated};
  tbb::task_group group_{context_};
};

FillRun::~FillRun() = default;

FillRun::FillRun(const Dataset& dataset, const InferenceContext& context, const FillPolicy& policy,
                 const Progress& progress, Listeners listeners, bool writes_formulas,
                 std::optional<DrawRequest> draw_request)
    : dataset_(dataset),
      context_(context),
      policy_(policy),
      progress_(progress),
      listeners_(std::move(listeners)),
      writes_formulas_(writes_formulas),
      draw_request_(draw_request),
      summary_builder_(/*reports_quality=*/!draw_request) {
  if (context.ensembles.empty())
    std::tie(next_batch_, decided_row_count_) =
        std::pair(dataset.get_batch_count(), dataset.get_row_count());
  if (dataset.is_fully_sampled() || dataset.get_batch_count() < 2) return;
  for (const ColumnEnsemble* ensemble : context.ensembles) {
    const std::size_t column = ensemble->get_column();
    const ColumnSettings& settings = policy.columns[column].settings;
    if (settings.uses_neighbors() && settings.fill != ColumnSettings::Fill::never)
      neighbors_by_column_.try_emplace(column, dataset, column, settings);
  }
}

void FillRun::reject_fill_of_zero_blank(FillDecision& decision, const Table& table) const {
  const std::size_t column = decision.ensemble->get_column();
  if (!decision.is_filled || decision.is_instructed ||
      decision.ensemble->includes_unsupported(policy_.columns[column].fills_unsupported) ||
      !dataset_.get_reader().is_blank_zero(dataset_.get_input_column(column)) ||
      !table[column].get_original_text(decision.row).empty())
    return;
  decision.is_filled = false;
  decision.source_name.clear();
  decision.reason = "the sheet's formulas use a blank as zero";
}

void FillRun::apply_column_formula(FillDecision& decision, const Table& table) const {
  const TableReader& reader = dataset_.get_reader();
  const auto formula =
      reader.find_column_formula(dataset_.get_input_row(table.positions[decision.row]),
                                 dataset_.get_input_column(decision.ensemble->get_column()));
  if (!formula || decision.is_instructed ||
      (decision.missingness_rule != nullptr &&
       decision.missingness_rule->constraint == Constraint::not_applicable))
    return;
  decision = {.row = decision.row, .ensemble = decision.ensemble};
  const double min_confidence =
      policy_.columns[decision.ensemble->get_column()].min_confidence.value_or(0);
  if (formula->text.empty()) {
    decision.reason = "no formula of its column fits the row";
  } else if (formula->confidence < min_confidence) {
    decision.reason = fmt::format("confidence below {}", min_confidence);
  } else {
    decision.is_filled = true;
    decision.source_name = "formula";
    decision.prediction = {.form = Prediction::Form::exact,
                           .text = '=' + formula->text,
                           .confidence = formula->confidence};
    decision.formula_evidence = {
        .source = decision.source_name,
        .text = "the column's formula, copied from " + formula->source_cell,
        .rows = {reader.get_row_number(formula->source_row)}};
  }
}

FillRun::BatchResult FillRun::decide_batch(std::size_t batch) const {
  std::vector<std::size_t> targets;
  for (const ColumnEnsemble* ensemble : context_.ensembles)
    targets.push_back(ensemble->get_column());
  BatchResult result{.batch = dataset_.read_batch(batch, targets)};
  const Table& table = result.batch.table;
  if (table.get_row_count() == 0) return result;
  const RowIndex begin_row = result.batch.begin;
  const RowIndex end_row = result.batch.end;
  const bool needs_guesses =
      listeners_.evidence != nullptr || listeners_.on_gap || listeners_.on_decisions;
  result.decisions =
      draw_request_
          ? draw_missing_cells(context_, table, begin_row, end_row, policy_, *draw_request_)
          : decide_missing_cells(context_, table, begin_row, end_row, policy_, needs_guesses,
                                 prediction_cache_);
  for (FillDecision& decision : result.decisions) {
    if (const auto neighbors = neighbors_by_column_.find(decision.ensemble->get_column());
        neighbors != neighbors_by_column_.end() && !decision.is_filled && !decision.is_reviewed)
      neighbors->second.filler.fill_cell(table.positions[decision.row], decision);
    reject_fill_of_zero_blank(decision, table);
    if (writes_formulas_) apply_column_formula(decision, table);
    if (policy_.reviewer_decisions)
      policy_.reviewer_decisions->apply_decision(table, decision, true);
    if (!decision.is_filled) continue;
    CellPatch cell{.row = dataset_.get_input_row(table.positions[decision.row]),
                   .column = static_cast<std::uint32_t>(
                       dataset_.get_input_column(decision.ensemble->get_column())),
                   .is_seen_value = decision.prediction.is_seen_value,
                   .number = decision.prediction.number,
                   .text = decision.prediction.text,
                   .is_formula = decision.formula_evidence.has_value()};
    if (const auto& field = policy_.columns[decision.ensemble->get_column()].added_field)
      cell.number = field->storage == PhysicalType::text ? kNaN : field->parse(cell.text);
    decision.is_filled = dataset_.get_reader().can_store_value(cell);
    if (!decision.is_filled && decision.is_reviewed) {
      throw Error(
          policy_.reviewer_decisions->get_place(table.row_numbers[decision.row],
                                                decision.ensemble->get_column()),
          fmt::format("the type of column {} cannot hold {}.",
                      quote_text(decision.ensemble->get_field().name), quote_text(cell.text)),
          "Use another value, or reject the fill.");
    }
    if (decision.is_filled && note_format_ == NoteFormat::json)
      cell.note = to_json(explain_decision(decision, table));
    decision.is_filled ? result.cells.push_back(std::move(cell))
                       : void(decision.reason = "the cell cannot hold the value");
  }
  add_key_matches(result.decisions, table);
  std::ranges::sort(result.cells, {}, get_cell_position);
  if (listeners_.evidence == nullptr && !listeners_.on_gap) return result;
  const bool keeps_explanations = listeners_.on_gap || dataset_.is_reordered();
  if (keeps_explanations) result.explanations.resize(result.decisions.size());
  constexpr std::size_t chunk_size = 256;
  result.evidence_chunks.resize((result.decisions.size() / chunk_size) + 1);
  parallel_chunks(result.decisions.size(), chunk_size, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) {
      Explanation explanation = explain_decision(result.decisions[i], table);
      if (listeners_.on_gap) explanation.row_hash = hash_row_texts(table, result.decisions[i].row);
      if (listeners_.evidence != nullptr && !dataset_.is_reordered())
        result.evidence_chunks[begin / chunk_size] += to_json(explanation);
      if (keeps_explanations) result.explanations[i] = std::move(explanation);
    }
  });
  return result;
}

void FillRun::add_notes(BatchResult& result) {
  const std::size_t remaining_count =
      kMaxNoteCount - std::min(kMaxNoteCount, requested_note_count_);
  const auto cells = std::span(result.cells).first(std::min(remaining_count, result.cells.size()));
  requested_note_count_ += result.cells.size();
  if (cells.empty()) return;
  const Table& table = result.batch.table;
  parallel_for(result.decisions.size(), [&](std::size_t i) {
    const FillDecision& decision = result.decisions[i];
    const std::pair<std::size_t, std::size_t> position(
        dataset_.get_input_row(table.positions[decision.row]),
        dataset_.get_input_column(decision.ensemble->get_column()));
    for (CellPatch& cell : std::ranges::equal_range(cells, position, {}, get_cell_position))
      cell.note =
          format_cell_note(explain_decision(decision, table), decision.ensemble->get_field());
  });
}

void FillRun::start_batches() {
  // An LLM's budget needs a deterministic order.
  if (context_.llm_session != nullptr || get_thread_count() == 1) return;
  while (started_batches_.size() < std::min(get_thread_count(), kMaxStartedBatchCount) &&
         next_batch_ < dataset_.get_batch_count())
    started_batches_.push_back(std::make_unique<BatchTask>(*this, next_batch_++));
}

FillRun::BatchResult FillRun::take_next_batch() {
  start_batches();
  if (started_batches_.empty()) return decide_batch(next_batch_++);
  BatchResult result = started_batches_.front()->take_result();
  started_batches_.pop_front();
  return result;
}

void FillRun::process_next_batch() {
  BatchResult result = take_next_batch();
  start_batches();
  for (const FillDecision& decision : result.decisions)
    summary_builder_.add_decision(decision, result.batch.table);
  if (listeners_.on_decisions) listeners_.on_decisions(result.batch.table, result.decisions);
  for (std::size_t i = 0; listeners_.evidence != nullptr && i < result.evidence_chunks.size(); ++i)
    listeners_.evidence->write(result.evidence_chunks[i]);
  for (Explanation& explanation : result.explanations) {
    dataset_.is_reordered() ? unsorted_explanations_.push_back(std::move(explanation))
                            : listeners_.on_gap(explanation);
  }
  if (note_format_ == NoteFormat::text) add_notes(result);
  std::ranges::move(result.cells, std::back_inserter(pending_cells_));
  decided_row_count_ += result.batch.end - result.batch.begin;
  if (progress_) progress_("filling", decided_row_count_, dataset_.get_row_count());
  if (dataset_.is_reordered() && decided_row_count_ == dataset_.get_row_count())
    restore_input_order();
}

void FillRun::restore_input_order() {
  std::ranges::stable_sort(pending_cells_, {}, &CellPatch::row);
  std::ranges::stable_sort(unsorted_explanations_, {}, &Explanation::row);
  for (const Explanation& explanation : std::exchange(unsorted_explanations_, {})) {
    if (listeners_.evidence != nullptr) listeners_.evidence->write(to_json(explanation));
    if (listeners_.on_gap) listeners_.on_gap(explanation);
  }
}

std::vector<CellPatch> FillRun::take_cells(std::size_t end) {
  while (decided_row_count_ < (dataset_.is_reordered() ? dataset_.get_row_count() : end))
    process_next_batch();
  std::vector<CellPatch> cells;
  for (; !pending_cells_.empty() && pending_cells_.front().row < end; pending_cells_.pop_front())
    cells.push_back(std::move(pending_cells_.front()));
  return cells;
}

void FillRun::finish(Summary& summary) {
  for (; decided_row_count_ < dataset_.get_row_count(); pending_cells_.clear())
    process_next_batch();
  if (requested_note_count_ > kMaxNoteCount) {
    summary.notes.push_back(fmt::format(
        "Only {} of the {} filled cells have a note, because a workbook with more opens slowly. "
        "For every reason, add {}.",
        fmt::group_digits(kMaxNoteCount), fmt::group_digits(requested_note_count_),
        cite_option("--evidence")));
  }
  summary.columns = summary_builder_.build_summaries(policy_);
  summary.findings = summary_builder_.describe_findings(dataset_.get_schema());
  summary.notes.append_range(summary.findings);
}

}  // namespace cellfill
