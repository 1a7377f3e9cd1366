#include "io/jsonl/json_line.h"

#include <simdjson.h>
#include <nlohmann/json.hpp>

#include "cellfill/error.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

[[noreturn]] void throw_invalid_json() {
  throw Error("this is not one whole JSON object.",
              "A table is one object on each line, or one array of objects.");
}

simdjson::dom::parser& get_dom_parser() {
  thread_local simdjson::dom::parser parser;
  return parser;
}

void check_value(std::string_view value) {
  if (value.starts_with('{') || value.starts_with('[')) {
    if (value.size() > simdjson::DEFAULT_MAX_DEPTH &&
        get_dom_parser().parse(value.data(), value.size()).error() == simdjson::DEPTH_ERROR) {
      throw Error("a value nests more than 1,024 deep.", "Flatten it.");
    }
  } else if (value.starts_with('"')) {
    if (value.size() < 2 || !value.ends_with('"')) throw_invalid_json();
    if (value.contains('\\')) parse_json_string(value);
  } else if (value != "null" && value != "true" && value != "false" &&
             !parse_plain<double>(value)) {
    throw_invalid_json();
  }
}

}  // namespace

PhysicalType JsonMember::get_physical_type() const {
  if (value[0] == '"') return PhysicalType::text;
  if (value[0] == '{' || value[0] == '[') return PhysicalType::nested;
  if (value == "null" || value == "NaN") return PhysicalType::unknown;
  if (value == "true" || value == "false") return PhysicalType::boolean;
  return value.find_first_not_of("-0123456789") == std::string_view::npos ? PhysicalType::integer
                                                                          : PhysicalType::number;
}

std::vector<JsonMember> parse_json_members(std::string_view line) try {
  thread_local simdjson::ondemand::parser parser;
  thread_local std::string padded;
  padded.assign(line).append(simdjson::SIMDJSON_PADDING, ' ');
  simdjson::ondemand::document json = parser.iterate(padded.data(), line.size(), padded.size());
  std::vector<JsonMember> members;
  for (auto field : json.get_object()) {
    const std::string_view key = field.unescaped_key();
    simdjson::ondemand::value value = field.value();
    std::string_view raw = value.raw_json_token();
    if (raw.starts_with('{') || raw.starts_with('[')) raw = value.raw_json();
    members.push_back(
        {std::string(key), trim(line.substr(raw.data() - padded.data(), raw.size()))});
    check_value(members.back().value);
  }
  if (!json.at_end()) throw_invalid_json();
  return members;
} catch (const simdjson::simdjson_error&) {
  throw_invalid_json();
}

std::string parse_json_string(std::string_view literal) {
  std::string_view text;
  if (get_dom_parser().parse(literal.data(), literal.size()).get(text) != simdjson::SUCCESS)
    throw_invalid_json();
  return std::string(text);
}

std::string format_json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string format_json_value(PhysicalType storage, std::string_view text) {
  const bool scalar = storage >= PhysicalType::integer && storage <= PhysicalType::boolean &&
                      is_valid_text(storage, text);
  if (scalar) return normalize_text(text);
  if (storage != PhysicalType::nested) return format_json_string(unescape_string(text));
  // A value of an indented array spans lines. A JSON string contains no raw line break.
  std::string value(text);
  std::erase_if(value, [](char c) { return c == '\n' || c == '\r'; });
  return value;
}

}  // namespace cellfill
