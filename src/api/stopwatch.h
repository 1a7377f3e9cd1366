#pragma once

#include <chrono>
#include <utility>

namespace cellfill {

// Measures the consecutive steps of a run, for Timings.
class Stopwatch {
 public:
  // Returns the seconds since construction or the previous call.
  double take_seconds() {
    const auto previous_start = std::exchange(start_, std::chrono::steady_clock::now());
    return std::chrono::duration<double>(start_ - previous_start).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace cellfill
