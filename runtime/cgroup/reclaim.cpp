#include "runtime/cgroup/reclaim.hpp"

#include "base/error.hpp"
#include "base/files.hpp"

namespace hutch::cgroup {

void reclaim_memory(const Paths& paths) {
  try {
    if (!paths.memory.empty()) {
      write_setting(current_directory, paths.memory + "/memory.force_empty", "0");
    } else if (const auto used =
                   try_read_file(current_directory, paths.unified + "/memory.current")) {
      write_setting(current_directory, paths.unified + "/memory.reclaim", *used);
    }
  } catch (const Error& error) {
    // EAGAIN says that some memory could not be taken, which is always so.
    if (error.error_number() != EAGAIN && error.error_number() != ENOENT) {
      throw;
    }
  }
}

}  // namespace hutch::cgroup
