#include "base/parallel.h"

#include <algorithm>

#include <tbb/info.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

namespace cellfill {

void parallel_for(std::size_t count, const std::function<void(std::size_t)>& body) {
  if (count == 1) {
    body(0);
    return;
  }
  // The context is isolated so that an exception in another task cannot cancel this loop silently.
  tbb::task_group_context context(tbb::task_group_context::isolated);
  tbb::parallel_for(0UZ, count, body, tbb::simple_partitioner(), context);
}

void serial_for(std::size_t count, const std::function<void(std::size_t)>& body) {
  for (std::size_t i = 0; i < count; ++i) body(i);
}

void parallel_chunks(std::size_t count, std::size_t chunk_size,
                     const std::function<void(std::size_t, std::size_t)>& body) {
  parallel_for((count + chunk_size - 1) / chunk_size,
               [&](std::size_t i) { body(i * chunk_size, std::min(count, (i + 1) * chunk_size)); });
}

std::size_t get_thread_count() { return tbb::this_task_arena::max_concurrency(); }

void run_with_threads(unsigned thread_count, const std::function<void()>& task) {
  const auto core_count = static_cast<unsigned>(tbb::info::default_concurrency());
  tbb::task_arena(
      static_cast<int>(thread_count == 0 ? core_count : std::min(thread_count, core_count)))
      .execute(task);
}

}  // namespace cellfill
