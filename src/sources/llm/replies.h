#pragma once

#include <optional>

#include "base/hash.h"
#include "predictor/learner.h"
#include "serialization/stored.h"

namespace cellfill {

// Converts an LLM's reply to a value of the target column, in that column's format and type.
class ReplyParser {
 public:
  ReplyParser() = default;
  explicit ReplyParser(const TrainingData& data);

  // Returns nullopt for a reply that is empty, a refusal, too long, or not of the type of `field`.
  [[nodiscard]] std::optional<Candidate> parse_reply(std::string_view reply,
                                                     const Field& field) const;

  void validate(std::size_t label_count) const;

  CELLFILL_STORED(labels_, max_word_count_)

 private:
  HashMap<LabelId> labels_;  // Keyed by hash_spelling().
  std::size_t max_word_count_ = 0;
};

}  // namespace cellfill
