#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include <fmt/format.h>

#include "base/option_text.h"
#include "cellfill/error.h"
#include "cellfill/text.h"
#include "report/json.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

template <typename T>
void read_optional(const OrderedJson& line, const char* name, std::optional<T>& value) {
  if (line.contains(name) && !line[name].is_null()) value = line[name].get<T>();
}

double round_confidence(double confidence) { return std::floor(confidence * 1e4) / 1e4; }

// Removes the binary rounding error of a computed tolerance, as in 0.30000000000000004.
double round_tolerance(double tolerance) {
  std::array<char, 32> text{};
  const char* const end = std::to_chars(text.data(), text.data() + text.size(), tolerance,
                                        std::chars_format::scientific, 11)
                              .ptr;
  std::from_chars(text.data(), end, tolerance);
  return tolerance;
}

// These append the bytes that nlohmann's dump() would, without building a document.

void append_json(std::string& line, std::string_view text) {
  const auto is_control = [](unsigned char c) { return c < ' '; };
  if (std::ranges::any_of(text, is_control) || find_invalid_utf8(text) != std::string_view::npos) {
    line += Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
    return;
  }
  line += '"';
  std::size_t copied_size = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '"' && text[i] != '\\') continue;
    (line += text.substr(copied_size, i - copied_size)) += '\\';
    copied_size = i;
  }
  (line += text.substr(copied_size)) += '"';
}

void append_json(std::string& line, std::size_t number) {
  const fmt::format_int digits(number);
  line.append(digits.data(), digits.size());
}

void append_json(std::string& line, double number) {
  if (!std::isfinite(number)) {
    line += "null";
    return;
  }
  std::array<char, 64> text{};
  line.append(text.data(),
              nlohmann::detail::to_chars(text.data(), text.data() + text.size(), number));
}

template <typename Value>
void append_json(std::string& line, const std::pair<Value, Value>& pair) {
  append_json(line += '[', pair.first);
  append_json(line += ',', pair.second);
  line += ']';
}

template <typename Value>
void append_json(std::string& line, const std::optional<Value>& value) {
  value ? append_json(line, *value) : void(line += "null");
}

void append_json(std::string& line, const Evidence& evidence);

template <typename Value>
void append_json(std::string& line, const std::vector<Value>& values) {
  line += '[';
  for (const Value& value : values)
    append_json(&value == values.data() ? line : line += ',', value);
  line += ']';
}

void append_json(std::string& line, const Evidence& evidence) {
  append_json(line += R"({"source":)", evidence.source);
  append_json(line += R"(,"text":)", evidence.text);
  append_json(line += R"(,"rows":)", evidence.rows);
  line += '}';
}

// A plain conversion would also accept -1 or 1e99.
std::size_t parse_row_number(const OrderedJson& number) {
  return number.get_ref<const OrderedJson::number_unsigned_t&>();
}

}  // namespace

std::string to_json(const Explanation& explanation) {
  constexpr std::size_t typical_line_bytes = 512;
  std::string line;
  line.reserve(typical_line_bytes);
  append_json(line += R"({"row":)", explanation.row);
  append_json(line += R"(,"column":)", explanation.column);
  append_json(line += R"(,"original":)", explanation.original);
  append_json(line += R"(,"value":)", explanation.value);
  append_json(line += R"(,"confidence":)", explanation.confidence.transform(round_confidence));
  append_json(line += R"(,"tolerance":)", explanation.tolerance.transform(round_tolerance));
  line += R"(,"interval":)";
  explanation.period ? append_json(line, explanation.period)
                     : append_json(line, explanation.interval);
  line += R"(,"source":)";
  explanation.value ? append_json(line, explanation.source) : void(line += "null");
  append_json(line += R"(,"evidence":)", explanation.evidence);
  if (!explanation.value) append_json(line += R"(,"reason":)", explanation.reason);
  if (explanation.best_guess) append_json(line += R"(,"best_guess":)", explanation.best_guess);
  line += "}\n";
  return line;
}

Explanation parse_explanation(std::string_view line) {
  try {
    const OrderedJson json = OrderedJson::parse(line);
    Explanation explanation;
    explanation.row = parse_row_number(json.at("row"));
    explanation.column = json.at("column");
    explanation.original = json.at("original");
    read_optional(json, "value", explanation.value);
    read_optional(json, "confidence", explanation.confidence);
    read_optional(json, "tolerance", explanation.tolerance);
    read_optional(json, "best_guess", explanation.best_guess);
    const OrderedJson& interval = json.at("interval");
    if (interval.is_array() && interval.at(0).is_string()) {
      read_optional(json, "interval", explanation.period);
    } else {
      read_optional(json, "interval", explanation.interval);
    }
    if (explanation.value) explanation.source = json.at("source");
    explanation.reason = json.value("reason", "");
    for (const OrderedJson& item : json.at("evidence")) {
      explanation.evidence.push_back({item.at("source"), item.at("text"), {}});
      for (const OrderedJson& row : item.at("rows"))
        explanation.evidence.back().rows.push_back(parse_row_number(row));
    }
    return explanation;
  } catch (const OrderedJson::exception&) {
    throw Error("this is not a line of evidence.",
                "Name the file that fill " + cite_option("--evidence") + " wrote.");
  }
}

}  // namespace cellfill
