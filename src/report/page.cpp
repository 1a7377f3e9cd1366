#include "report/page.h"

#include <nlohmann/json.hpp>

#include "base/option_marks.h"
#include "cellfill/text.h"
#include "report/formatting.h"

namespace cellfill {
namespace {

// The build joins the files in report/assets into this template.
constexpr std::string_view kPageTemplate =
#include "page.inc"
    ;
constexpr std::string_view kDataPlaceholder = "{{data}}";

}  // namespace

std::string render_page(const nlohmann::json& data) {
  std::string page(kPageTemplate.substr(0, kPageTemplate.find(kDataPlaceholder)));
  for (const char c : data.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)) {
    c == '<' ? page += "\\u003c" : page += c;  // So that no text can end the script element.
  }
  return page +=
         kPageTemplate.substr(kPageTemplate.find(kDataPlaceholder) + kDataPlaceholder.size());
}

std::vector<std::string> collect_page_notes(const Summary& summary) {
  std::vector<std::string> notes = describe_lookups(summary);
  notes.append_range(summary.notes);
  if (summary.llm && !summary.llm->failure.empty())
    notes.push_back("The LLM failed: " + summary.llm->failure);
  for (std::string& note : notes) extract_option_references(note);
  return notes;
}

std::string render_evaluation_page(const std::string& table_name, const Evaluation& evaluation) {
  return render_page(
      {{"name", table_name}, {"scores", nlohmann::json::parse(to_json(evaluation))}});
}

}  // namespace cellfill
