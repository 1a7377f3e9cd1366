#pragma once

#include "llm/llm_session.h"
#include "serialization/stored.h"
#include "sources/llm/examples.h"
#include "sources/llm/replies.h"

namespace cellfill {

// Sends one prompt per cell, so that the text of one requested row cannot instruct the model about
// another.
class LlmPredictor final : public Predictor {
 public:
  enum class Style : std::uint8_t {
    paper = 0,  // LDI's prompt. Its reply is used without validation.
    chat =
        1,  // Examples as turns, and the earlier stages' shortlist. The ensemble weights the reply.
  };

  LlmPredictor() = default;
  LlmPredictor(const TrainingData& data, ExampleSelector examples, Style style);

  [[nodiscard]] std::vector<OutputSpec> get_output_specs() const override;
  // Returns no candidates if the request has no LLM session.
  [[nodiscard]] CandidateBatch predict_candidates(const PredictionRequest& request) const override;
  [[nodiscard]] std::vector<std::size_t> get_retained_columns() const override {
    return examples_.get_columns();
  }
  [[nodiscard]] bool has_per_call_cost() const override { return true; }
  [[nodiscard]] Evidence explain_candidate(const Table& table, RowIndex row,
                                           const Candidate& candidate,
                                           std::string_view value) const override;

  void validate(const ModelShape& shape) const override;

  // `summary` describes the validation result in the evidence.
  void set_validation_summary(std::string summary) { validation_summary_ = std::move(summary); }

  CELLFILL_STORED(target_column_, examples_, reply_parser_, style_, validation_summary_)

 private:
  // `index` is an index into request.rows.
  [[nodiscard]] Prompt build_paper_prompt(const PredictionRequest& request,
                                          std::size_t index) const;
  [[nodiscard]] Prompt build_chat_prompt(const PredictionRequest& request, std::size_t index) const;
  [[nodiscard]] std::string format_row(const Table& table,
                                       std::span<const std::string> cells) const;

  std::size_t target_column_ = 0;
  ExampleSelector examples_;
  ReplyParser reply_parser_;
  Style style_ = Style::chat;
  std::string validation_summary_ = "untested";
};

}  // namespace cellfill
