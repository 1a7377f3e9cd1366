#include "cli/progress_bar.h"

#include <chrono>
#include <iostream>
#include <memory>

#include <unistd.h>
#include <indicators/progress_bar.hpp>

namespace cellfill::cli {
namespace {

class ProgressDisplay {
 public:
  ProgressDisplay() = default;
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay() { clear_line(); }

  void update(std::string_view step, std::size_t done, std::size_t total) {
    if (done >= total) {
      clear_line();
    } else if (Clock::now() >= next_redraw_time_) {
      next_redraw_time_ = Clock::now() + std::chrono::milliseconds(100);
      bar_.set_option(indicators::option::PrefixText{std::string(step) + ' '});
      bar_.set_progress(100 * done / total);
      is_drawn_ = true;
    }
  }

 private:
  using Clock = std::chrono::steady_clock;

  void clear_line() {
    if (std::exchange(is_drawn_, false)) std::cerr << "\r\033[K" << std::flush;
  }

  indicators::ProgressBar bar_{indicators::option::BarWidth{30},
                               indicators::option::ShowPercentage{true},
                               indicators::option::Stream{std::cerr}};
  Clock::time_point next_redraw_time_ = Clock::now() + std::chrono::milliseconds(300);
  bool is_drawn_ = false;
};

}  // namespace

Progress create_progress_bar() {
  if (isatty(STDERR_FILENO) == 0) return nullptr;
  return [bar = std::make_shared<ProgressDisplay>()](std::string_view step, std::size_t done,
                                                     std::size_t total) {
    bar->update(step, done, total);
  };
}

}  // namespace cellfill::cli
