#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "predictor/learner.h"
#include "predictor/warning_log.h"

namespace cellfill {

// Throws UsageError if `options` name an unknown source or method, or lack an option that it needs.
void check_source_options(const FillOptions& options);

class TableReader;

// The table that an evaluation masks. A copy in the lake would reveal the masked cells.
struct TableUnderTest {
  const TableReader* reader = nullptr;  // Null outside an evaluation.
  std::string path;                     // Empty for a table in memory.
};

// The sources of one run, with the lake and the LLM session that they share. A new source is added
// to the list in the constructor, and its name to check_source_options().
class SourceRegistry {
 public:
  // Opens the lake, without its copies of `table_under_test`. `lake_encoding` applies to lake files
  // that are not UTF-8. Throws Error.
  explicit SourceRegistry(const FillOptions& options, const std::string& lake_encoding = "",
                          const TableUnderTest& table_under_test = {});

  // The learners that the options enable, in ascending order of stage.
  [[nodiscard]] const std::vector<LearnerSpec>& get_learners() const { return learners_; }
  // Null without an LLM.
  [[nodiscard]] LlmSession* get_llm_session() const { return llm_session_.get(); }
  // Sorted, so that they are the same for any thread count.
  [[nodiscard]] std::vector<std::string> get_notes() const;
  [[nodiscard]] std::optional<LlmUse> get_llm_use() const;

 private:
  std::shared_ptr<LlmSession> llm_session_;
  std::shared_ptr<WarningLog> warning_log_ = std::make_shared<WarningLog>();
  std::vector<LearnerSpec> learners_;
};

}  // namespace cellfill
