#pragma once

#include <cstddef>
#include <functional>

namespace hutch {

/// Counts the CPUs that this thread may run on.
std::size_t usable_cpus();

/// Calls `work` with each number below `count`, and if there are many, on a few threads at once.
/// Each call should take microseconds, and must not wait. Throws the first error.
void for_each_in_parallel(std::size_t count, const std::function<void(std::size_t)>& work);

}  // namespace hutch
