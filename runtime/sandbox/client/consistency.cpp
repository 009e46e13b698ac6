#include "runtime/sandbox/client/consistency.hpp"

#include "runtime/sandbox/client/transfer.hpp"
#include "runtime/sandbox/plan/namespaces.hpp"
#include "runtime/sandbox/plan/rootless.hpp"
#include "runtime/sandbox/state/agent_session.hpp"

namespace hutch::sandbox {

std::vector<std::string> mount_points_of(const Record& record) {
  std::vector<std::string> paths = {"/dev",           "/proc",
                                    "/sys",           "/etc/hostname",
                                    "/etc/hosts",     "/etc/resolv.conf",
                                    container_marker, single_id_apt_config};
  for (const spec::Mount& mount : record.mounts()) {
    paths.push_back(mount.destination);
  }
  for (const spec::Mount& mount : session_mounts("", record)) {
    paths.push_back(mount.destination);
  }
  return paths;
}

void read_files(const Handle& sandbox, Consistency consistency,
                const std::function<void(const Handle::Locked&)>& work) {
  const bool needs_hold = consistency != Consistency::none;
  while (true) {
    if (!sandbox.directory().has_writable_layer()) {
      prepare_writable_layer(sandbox);
      continue;
    }
    const auto hold = needs_hold
                          ? sandbox.try_ask(protocol::Hold{consistency == Consistency::frozen})
                          : std::nullopt;
    const auto has_ended = [&] {
      return wait_for(hold->channel.fd(), POLLIN, std::chrono::milliseconds(0));
    };
    const Handle::Locked locked = sandbox.lock(FileLock::Mode::shared);
    if (needs_hold && locked.running && (!hold || has_ended())) {
      continue;
    }
    const auto require_undisturbed = [&] {
      if (!locked.directory.exists()) {
        sandbox.fail_gone();
      }
      // This throws the supervisor's reason for thawing. A sandbox that was killed changed no file.
      if (hold && locked.running && has_ended()) {
        (void)hold->channel.try_receive();
      }
    };
    try {
      work(locked);
    } catch (const std::exception&) {
      require_undisturbed();
      throw;
    }
    return require_undisturbed();
  }
}

void require_frozen(const Handle::Locked& sandbox) {
  if (sandbox.running && sandbox.record.cgroups.unified.empty()) {
    fail(ErrorCode::unsupported,
         "the sandbox {} has no cgroup, so it cannot be frozen while its files are copied; stop it "
         "first, or see 'hutch doctor'",
         quote(sandbox.record.name));
  }
}

}  // namespace hutch::sandbox
