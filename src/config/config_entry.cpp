#include "config/config_entry.h"

#include "base/url.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "file/files.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

std::string format_toml_value(const toml::node& value) {
  if (const auto* number = value.as_floating_point()) return fmt::to_string(number->get());
  std::ostringstream stream;
  stream << toml::toml_formatter(value, toml::format_flags::allow_unicode_strings);
  return stream.str();
}

}  // namespace

Error::Place ConfigEntry::get_place() const {
  return {format_path_for_display(std::string(path_)),
          fmt::format("line {}", value_->source().begin.line)};
}

std::vector<ConfigEntry> ConfigEntry::get_members() const {
  if (!value_->is_table()) throw_value_error("a table");
  std::vector<ConfigEntry> members;
  for (const auto& [key, value] : *value_->as_table())
    members.emplace_back(path_, key.str(), value);
  std::ranges::stable_sort(
      members, {}, [](const ConfigEntry& entry) { return entry.value_->source().begin.line; });
  return members;
}

std::vector<ConfigEntry> ConfigEntry::get_elements() const {
  if (!value_->is_array()) return {*this};
  std::vector<ConfigEntry> elements;
  for (const toml::node& element : *value_->as_array()) elements.emplace_back(path_, key_, element);
  return elements;
}

bool ConfigEntry::to_bool() const {
  if (!value_->is_boolean()) throw_value_error("true or false");
  return value_->as_boolean()->get();
}

std::uint64_t ConfigEntry::to_count(std::int64_t low, std::int64_t high) const {
  const auto* count = value_->as_integer();
  if (count == nullptr || count->get() < low)
    throw_value_error(fmt::format("an integer of at least {}", low));
  if (count->get() > high) throw_value_error(fmt::format("at most {}", high));
  return count->get();
}

double ConfigEntry::to_probability() const {
  const double number = value_->value<double>().value_or(-1);
  if (!(number >= 0 && number <= 1)) throw_value_error("a number from 0 to 1");
  return number;
}

double ConfigEntry::to_positive_number() const {
  const double number = value_->value<double>().value_or(0);
  if (!std::isfinite(number) || number <= 0) throw_value_error("a positive number");
  return number;
}

std::string ConfigEntry::to_string() const {
  if (!value_->is_string()) throw_value_error("a string in quotes");
  return value_->as_string()->get();
}

std::string ConfigEntry::to_choice(std::initializer_list<std::string_view> choices) const {
  std::string choice = value_->is_string() ? to_string() : "";
  if (!std::ranges::contains(choices, choice))
    throw_value_error(fmt::format("one of {}", fmt::join(choices.begin(), choices.end(), ", ")));
  return choice;
}

std::string ConfigEntry::to_text() const {
  if (!value_->is_value()) throw_value_error("a single value");
  if (value_->is_string()) return to_string();
  std::string text = format_toml_value(*value_);
  std::ranges::replace(text, 'T', ' ');  // Between a date and its time.
  return text;
}

std::string ConfigEntry::to_path() const {
  std::string path = to_string();
  if (path.empty() || path.contains('\0')) throw_value_error("a path");
  if (path == "-" || is_url(path)) return path;
  return std::filesystem::path(path_).parent_path() / path;
}

void ConfigEntry::throw_value_error(std::string_view expected) const {
  throw UsageError(
      get_place(),
      fmt::format("{} is {}, but must be {}.", truncate_for_display(key_),
                  value_->is_table() ? "a table" : truncate_for_display(format_toml_value(*value_)),
                  expected),
      "");
}

}  // namespace cellfill
