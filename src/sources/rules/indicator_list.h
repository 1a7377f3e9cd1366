#pragma once

#include "predictor/learner.h"
#include "sources/rules/dependency_search.h"

namespace cellfill {

// A column that lists the selected options, and a two-valued column for each option.
struct IndicatorList {
  struct Option {
    std::string text;
    std::size_t column = 0;
    ValueHash selected_key = 0;  // The column's values.
    ValueHash unselected_key = 0;
    CELLFILL_STORED(text, column, selected_key, unselected_key)
  };

  std::size_t list_column = 0;
  std::string separator;          // As it is written, with any spaces around it.
  std::vector<Option> options;    // In the order in which they are listed.
  bool is_complete = false;       // Every item of a list with several items has an indicator.
  bool has_other_values = false;  // Some cell has an item without an indicator, such as "none".

  CELLFILL_STORED(list_column, separator, options, is_complete, has_other_values)
};

std::vector<IndicatorList> find_indicator_lists(const Table& table,
                                                std::span<const KeyColumn> key_columns);

// Predicts an indicator from its list, or a list from its indicators. No result if none of `lists`
// contains the target.
std::optional<FitResult> fit_indicator_list(const TrainingData& data,
                                            std::span<const IndicatorList> lists);

}  // namespace cellfill
