#include "runtime/sandbox/changes.hpp"

#include "base/text.hpp"
#include "runtime/sandbox/agent_session.hpp"
#include "runtime/sandbox/image_requests.hpp"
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
    images::RunConfig config = run_config_of(record);
    // Each desktop has a password of its own, so an image would only give this one away.
    std::erase_if(config.env, [&](const std::string& entry) {
      return !record.vnc_password.empty() && cut(entry, '=').before == vnc_password_variable;
    });
    read({record.image_id, locked.directory.path() + "/upper", mount_points_of(record), config});
  });
}

}  // namespace hutch::sandbox
