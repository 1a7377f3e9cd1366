#pragma once

#include <mutex>
#include <string>
#include <vector>

namespace cellfill {

// Collects the learners' notes for the run's summary. Thread-safe.
class WarningLog {
 public:
  void add_note(std::string text) {
    const std::scoped_lock lock(mutex_);
    notes_.push_back(std::move(text));
  }
  // The default note is reported unless any caller discards it, before or after it is set.
  void set_default_note(std::string text) {
    const std::scoped_lock lock(mutex_);
    default_note_ = std::move(text);
  }
  void discard_default_note() {
    const std::scoped_lock lock(mutex_);
    is_default_discarded_ = true;
  }
  [[nodiscard]] std::vector<std::string> get_notes() const {
    const std::scoped_lock lock(mutex_);
    std::vector<std::string> notes = notes_;
    if (!default_note_.empty() && !is_default_discarded_) notes.push_back(default_note_);
    return notes;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<std::string> notes_;
  std::string default_note_;
  bool is_default_discarded_ = false;
};

}  // namespace cellfill
