#pragma once

#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "cellfill/results.h"

// Self-contained HTML pages. Their scripts draw them from embedded data, and set users' text only
// as text.
namespace cellfill {

std::string render_page(const nlohmann::json& data);

// The summary's notes and an LLM's failure, without cite_option() marks.
std::vector<std::string> collect_page_notes(const Summary& summary);

// Plots accuracy against the fraction of masked cells.
std::string render_evaluation_page(const std::string& table_name, const Evaluation& evaluation);

}  // namespace cellfill
