#pragma once

#include <exception>

namespace cellfill {

// Thrown for a loaded model whose sizes or indices are inconsistent.
struct CorruptModelError : std::exception {};

inline void check_model(bool is_valid) {
  if (!is_valid) throw CorruptModelError();
}

// In a member list, separates the members of model format 1 from those that were appended later.
struct EndOfFormat1 {};
inline constexpr EndOfFormat1 kEndOfFormat1;

}  // namespace cellfill

// Lists the members that a model file stores. It belongs in a public part of the class.
//
// Members are stored by position. A new one is appended, after kEndOfFormat1 if the class occurs in
// format 1, and its default value must reproduce the earlier behavior, because an earlier file
// leaves it unassigned. Reordering, removing or retyping a member makes saved models unreadable.
#define CELLFILL_STORED(...)              \
  template <typename Archive>             \
  void serialize(Archive& archive) {      \
    archive.process_members(__VA_ARGS__); \
  }
