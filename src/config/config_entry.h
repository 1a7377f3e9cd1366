#pragma once

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <string>
#include <vector>

#include <toml++/toml.h>

#include "cellfill/error.h"

namespace cellfill {

// One key of a configuration file with its value. Each conversion throws UsageError, with the line,
// if the value has another type or is out of range. The parsed document must outlive it.
class ConfigEntry {
 public:
  ConfigEntry(std::string_view path, std::string_view key, const toml::node& value)
      : path_(path), key_(key), value_(&value) {}

  [[nodiscard]] std::string_view get_key() const { return key_; }
  [[nodiscard]] const toml::node& get_value() const { return *value_; }
  [[nodiscard]] Error::Place get_place() const;
  // The entries of a table, in the file's order.
  [[nodiscard]] std::vector<ConfigEntry> get_members() const;
  // The elements of an array, or the entry itself if it is no array.
  [[nodiscard]] std::vector<ConfigEntry> get_elements() const;

  [[nodiscard]] bool to_bool() const;
  [[nodiscard]] std::uint64_t to_count(
      std::int64_t low = 0, std::int64_t high = std::numeric_limits<std::int64_t>::max()) const;
  [[nodiscard]] double to_probability() const;
  [[nodiscard]] double to_positive_number() const;
  [[nodiscard]] std::string to_string() const;
  [[nodiscard]] std::string to_choice(std::initializer_list<std::string_view> choices) const;
  // A string, or the text of a number, a boolean or a date.
  [[nodiscard]] std::string to_text() const;
  // Resolves a relative path against the file's directory. "-" stays as it is.
  [[nodiscard]] std::string to_path() const;

  // `expected` completes "KEY is VALUE, but must be".
  [[noreturn]] void throw_value_error(std::string_view expected) const;

 private:
  std::string_view path_;
  std::string_view key_;
  const toml::node* value_;
};

}  // namespace cellfill
