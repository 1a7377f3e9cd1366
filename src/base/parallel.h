#pragma once

#include <cstddef>
#include <functional>

namespace cellfill {

// Calls body(0) to body(count - 1) in any order and on any thread. Calls may nest.
void parallel_for(std::size_t count, const std::function<void(std::size_t)>& body);

// Calls body(0) to body(count - 1) in order on the calling thread.
void serial_for(std::size_t count, const std::function<void(std::size_t)>& body);

// Calls body(begin, end) for consecutive ranges of `chunk_size` items. The ranges do not depend on
// the thread count.
void parallel_chunks(std::size_t count, std::size_t chunk_size,
                     const std::function<void(std::size_t, std::size_t)>& body);

std::size_t get_thread_count();  // The limit for the calling task.

// Runs `task` with at most `thread_count` threads; 0 means one for each core.
void run_with_threads(unsigned thread_count, const std::function<void()>& task);

}  // namespace cellfill
