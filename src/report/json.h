#pragma once

#include <optional>

#include <nlohmann/json.hpp>

namespace cellfill {

using Json = nlohmann::json;
using OrderedJson = nlohmann::ordered_json;  // For files whose key order is documented.

// Returns null for an unset value.
template <typename T>
Json convert_optional(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

}  // namespace cellfill
