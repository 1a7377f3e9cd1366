#include "report/decisions_file.h"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include "base/option_marks.h"
#include "ensemble/column_settings.h"
#include "file/files.h"
#include "report/json.h"
#include "text/similarity.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

constexpr int kMaxDecisionDepth = 2;

const OrderedJson& get_member(const OrderedJson& line, const char* key, bool is_valid_type,
                              const char* expected_type) {
  if (!line.contains(key)) throw Error(fmt::format("the key {} is missing.", key), "Add it.");
  if (!is_valid_type)
    throw Error(fmt::format("{} is {}.", key, truncate_for_display(line[key].dump())),
                fmt::format("It must be {}.", expected_type));
  return line[key];
}

std::string get_text_member(const OrderedJson& line, const char* key) {
  return get_member(line, key, line.value(key, OrderedJson()).is_string(), "a string");
}

Decision parse_decision(std::string_view text) {
  const auto check_depth = [](int depth, OrderedJson::parse_event_t, const OrderedJson&) {
    if (depth > kMaxDecisionDepth)
      throw Error("the JSON is nested.", "A decision is one flat object.");
    return true;
  };
  const OrderedJson line = OrderedJson::parse(text, check_depth, false);
  if (!line.is_object()) {
    throw Error(quote_text(text) + " is not a JSON object.",
                R"(Write one on each line, like {"row": 0, "column": "a", "action": "reject"}.)");
  }
  if (line.contains("format") && line["format"] != kDecisionsFormat) {
    throw Error(fmt::format("format is {}, and this version reads {}.",
                            truncate_for_display(line["format"].dump()), kDecisionsFormat),
                "Upgrade cellfill.");
  }
  const std::vector<std::string> keys{"row", "column", "action", "value", "format", "row_hash"};
  for (const auto& item : line.items()) {
    if (!std::ranges::contains(keys, item.key()))
      throw Error("there is no key " + quote_text(item.key()) + '.',
                  suggest_name(item.key(), keys));
  }
  Decision decision{
      .row = get_member(line, "row", line.value("row", OrderedJson()).is_number_unsigned(),
                        "a whole number from 0"),
      .column = get_text_member(line, "column")};
  const std::vector<std::string> actions{"accept", "reject", "replace"};  // As in Decision::Action.
  const std::string action = get_text_member(line, "action");
  if (!std::ranges::contains(actions, action))
    throw Error("there is no action " + quote_text(action) + '.', suggest_name(action, actions));
  decision.action =
      static_cast<Decision::Action>(std::ranges::find(actions, action) - actions.begin());
  if (const OrderedJson value = line.value("value", OrderedJson()); !value.is_null()) {
    get_member(line, "value", value.is_primitive(), "a string or a number");
    decision.value = value.is_string() ? value.get<std::string>() : value.dump();
    if (value.is_number()) decision.value->insert(0, 1, kPlainNumberMark);
  }
  if (line.contains("row_hash")) decision.row_hash = get_text_member(line, "row_hash");
  return decision;
}

}  // namespace

std::vector<Decision> read_decisions_file(const std::string& path) {
  Error::Place place{format_path_for_display(path), ""};
  try {
    const auto bytes = load_file(path);
    std::vector<Decision> decisions;
    for (const auto [index, line] : *bytes | std::views::split('\n') | std::views::enumerate) {
      place.spot = fmt::format("line {}", index + 1);
      if (trim(std::string_view(line)).empty()) continue;
      decisions.push_back(parse_decision(std::string_view(line)));
      decisions.back().place = place;
    }
    return decisions;
  } catch (const Error& error) {
    throw Error(place, get_marked_finding(error), get_marked_remedy(error));
  }
}

}  // namespace cellfill
