#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/hash.h"

namespace cellfill {

// A seeded generator whose output, unlike that of <random>'s distributions, does not depend on the
// standard library.
class Random {
 public:
  explicit Random(std::uint64_t seed) : seed_(seed) {}

  std::uint64_t next() { return combine_hashes(seed_, draw_count_++); }
  std::size_t next_index(std::size_t limit) { return next() % limit; }           // In [0, limit).
  double next_uniform() { return static_cast<double>(next() >> 11) * 0x1p-53; }  // In [0, 1).

  template <typename T>
  void shuffle(std::vector<T>& items) {
    for (std::size_t remaining_count = items.size(); remaining_count > 1; --remaining_count) {
      std::swap(items[remaining_count - 1], items[next_index(remaining_count)]);
    }
  }

  // Samples `count` items without replacement and sorts them. Returns `items` unchanged if there
  // are no more than `count`.
  template <typename T>
  std::vector<T> sample(std::vector<T> items, std::size_t count) {
    if (items.size() <= count) return items;
    for (std::size_t i = 0; i < count; ++i)
      std::swap(items[i], items[i + next_index(items.size() - i)]);
    items.resize(count);
    std::ranges::sort(items);
    return items;
  }

 private:
  std::uint64_t seed_;
  std::uint64_t draw_count_ = 0;
};

}  // namespace cellfill
