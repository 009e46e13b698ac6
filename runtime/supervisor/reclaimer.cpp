#include "runtime/supervisor/reclaimer.hpp"

#include <csignal>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "runtime/cgroup/reclaim.hpp"

namespace hutch::sandbox {

Reclaimer::Reclaimer(container::Reaper& reaper, const cgroup::Paths& cgroups) : reaper_(reaper) {
  try {
    const Channel unheard(Fd(), "the supervisor");
    pid_ = container::fork_process({}, unheard, [&] {
      container::close_all_except({});
      cgroup::reclaim_memory(cgroups);
    });
    reaper_.on_exit(pid_, [this](int /*status*/) { pid_ = 0; });
  } catch (const Error& error) {
    HUTCH_DEBUG("could not reclaim the sandbox's memory: {}", error.message());
  }
}

Reclaimer::~Reclaimer() {
  if (pid_ != 0) {
    ::kill(pid_, SIGKILL);
    reaper_.forget(pid_);
  }
}

}  // namespace hutch::sandbox
