#include "runtime/sandbox/changes.hpp"

#include "runtime/sandbox/agent_session.hpp"
#include "runtime/sandbox/process.hpp"
#include "runtime/sandbox/protocol.hpp"

namespace hutch::sandbox {

std::vector<std::string> mount_points_of(const Record& record) {
  std::vector<std::string> paths = {"/dev",
                                    "/proc",
                                    "/sys",
                                    "/etc/hostname",
                                    "/etc/hosts",
                                    "/etc/resolv.conf",
                                    single_id_apt_config};
  for (const spec::Mount& mount : record.settings.mounts) {
    paths.push_back(mount.destination);
  }
  for (const spec::Mount& mount : session_mounts("", record)) {
    paths.push_back(mount.destination);
  }
  return paths;
}

void with_lock(const Handle& sandbox, bool pause,
               const std::function<void(const Handle::Locked&)>& work) {
  while (true) {
    const auto hold = pause ? sandbox.try_ask(protocol::Hold{}) : std::nullopt;
    const Handle::Locked locked = sandbox.lock();
    if (hold || !pause || !locked.running) {
      return work(locked);
    }
  }
}

void with_changes(const Handle& sandbox, bool pause,
                  const std::function<void(const Changes&)>& read) {
  with_lock(sandbox, pause, [&](const Handle::Locked& locked) {
    const Record& record = locked.record;
    read({record.image_id, locked.directory.path() + "/upper", mount_points_of(record),
          run_config_of(record)});
  });
}

}  // namespace hutch::sandbox
