#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include <tsl/robin_map.h>
#include <tsl/robin_set.h>

// Hashes whose values never change between runs or builds, so that they can be stored.
namespace cellfill {

constexpr std::uint64_t mix_hash(std::uint64_t x) {
  constexpr std::uint64_t odd_multiplier = 0xd6e8feb86659fd93;
  x = (x ^ (x >> 32)) * odd_multiplier;
  x = (x ^ (x >> 32)) * odd_multiplier;
  return x ^ (x >> 32);
}

// Depends on the order of its arguments.
constexpr std::uint64_t combine_hashes(std::uint64_t a, std::uint64_t b) {
  return mix_hash(((a + 1) * 0x9e3779b97f4a7c15) + b);
}

inline std::uint64_t hash_text(std::string_view text) {
  std::uint64_t hash = text.size();
  for (; text.size() >= sizeof hash; text.remove_prefix(sizeof hash)) {
    std::uint64_t word = 0;
    std::memcpy(&word, text.data(), sizeof word);
    hash = combine_hashes(hash, word);
  }
  std::uint64_t tail = 0;
  for (const char byte : text) tail = (tail << 8) | static_cast<unsigned char>(byte);
  return combine_hashes(hash, tail);
}

// Containers whose keys are already hashes.
template <typename Value>
using HashMap = tsl::robin_map<std::uint64_t, Value>;
using HashSet = tsl::robin_set<std::uint64_t>;

}  // namespace cellfill
