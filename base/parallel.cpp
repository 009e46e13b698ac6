#include "base/parallel.hpp"

#include <sched.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <system_error>
#include <thread>
#include <vector>

namespace hutch {
namespace {

std::size_t threads_for(std::size_t count) {
  constexpr std::size_t fewest_for_each = 32;
  constexpr std::size_t most_threads = 4;
  const std::size_t wanted = std::min(count / fewest_for_each, most_threads);
  return wanted > 1 ? std::min(wanted, usable_cpus()) : 1;
}

}  // namespace

std::size_t usable_cpus() {
  cpu_set_t allowed;
  // The call fails on a host with more CPUs than a `cpu_set_t` holds.
  return ::sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                               : ::get_nprocs();
}

void for_each_in_parallel(std::size_t count, const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  std::atomic<bool> has_failed = false;
  std::exception_ptr failure;
  const auto take_turns = [&] {
    try {
      for (std::size_t index = next++; index < count && !has_failed; index = next++) {
        work(index);
      }
    } catch (...) {
      if (!has_failed.exchange(true)) {
        failure = std::current_exception();
      }
    }
  };
  {
    std::vector<std::jthread> helpers;
    try {
      for (std::size_t wanted = threads_for(count); wanted > 1; --wanted) {
        helpers.emplace_back(take_turns);
      }
    } catch (const std::system_error&) {
      // At a limit on threads, those that exist do it all.
    }
    take_turns();
  }
  if (failure) {
    std::rethrow_exception(failure);
  }
}

}  // namespace hutch
