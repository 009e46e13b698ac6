#pragma once

#include <sys/types.h>

#include <csignal>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/process_identity.hpp"
#include "base/timestamp.hpp"
#include "hutch/process.hpp"
#include "images/image.hpp"
#include "netns/kernel/veth.hpp"
#include "netns/ports/port.hpp"
#include "runtime/cgroup/paths.hpp"
#include "runtime/config/settings.hpp"

namespace hutch::sandbox {

inline constexpr std::size_t id_length = 64;
inline constexpr std::size_t short_id_length = 12;

/// Its short form is the default hostname, and so is never a number, which resolvers would take for
/// an address.
std::string new_container_id();

/// A sandbox that `run` makes begins as `starting`. `paused` is never stored: the cgroup has it.
enum class Status { created, starting, running, paused, exited, restarting };

/// Whether a sandbox in this status has no processes, and is not about to get any.
constexpr bool is_stopped(Status status) {
  return status == Status::created || status == Status::exited;
}

constexpr bool has_processes(Status status) {
  return status == Status::running || status == Status::paused;
}

/// How a command ends when its sandbox does.
inline constexpr ExitStatus killed_status{.code = 128 + SIGKILL, .signal = SIGKILL};

struct State;

/// The stored description of a sandbox. Times are nanoseconds since 1970.
struct Record {
  std::string id;
  /// The session id.
  std::string name;
  std::int64_t created = 0;
  Settings settings;
  /// The settings that it was created with, if an update or a fork has changed `settings`.
  std::optional<Settings> first_settings;
  /// The factory's settings without the overrides, if it was made with any.
  std::optional<Settings> factory_settings;

  /// The mounts of `settings`, with its volumes named, and those of the image and `volumes_from`.
  std::vector<spec::Mount> resolved_mounts;
  [[nodiscard]] const std::vector<spec::Mount>& mounts() const {
    return resolved_mounts.empty() ? settings.mounts : resolved_mounts;
  }

  std::string image_id;
  images::RunConfig image_config;
  bool image_trusted = false;
  /// Empty unless the image is a desktop.
  std::string vnc_password;
  /// Where else to look for the image.
  std::vector<std::string> image_stores;

  /// These are recorded before they are created, so that any later command can remove them.
  cgroup::Paths cgroups;
  /// The process whose exit removes the sandbox. Set only with `remove_on_exit`.
  std::optional<ProcessIdentity> owner;
  /// Set only with a time to live.
  std::optional<std::int64_t> expires_at;
  /// With a disk limit, the quota project that its files are in.
  std::uint32_t disk_project = 0;
  /// Its files are still being created, as during a fork. If that is interrupted, the sandbox is
  /// deleted with its workspace.
  bool unfinished = false;
  /// The variables that stand for its vaults' secrets, as of its last start.
  Variables placeholders;
  /// The hosts of this machine's package mirrors, as of its last start, if its policy needs them.
  std::string host_mirrors;

  /// The record's file could not be read, so only the id is known, and perhaps `image_id` and
  /// `auto_remove`. This field is never stored.
  bool damaged = false;
  void require_intact() const;

  /// Call it before changing `settings`.
  void keep_first_settings();
  /// Returns a copy with the change applied. Throws if any part of the change is invalid.
  [[nodiscard]] Record with(const Change& change) const;

  /// The time to live counts from now.
  void set_ttl(std::optional<std::chrono::milliseconds> ttl);
  [[nodiscard]] bool has_expired() const {
    return expires_at && *expires_at <= now_in_nanoseconds();
  }

  /// Whether it must be deleted if it has no supervisor, and `last` is its stored state.
  [[nodiscard]] bool should_be_removed(const State& last) const;
};

/// The status and exit code of a sandbox's last run.
struct State {
  Status status = Status::starting;
  std::int64_t started_at = 0;

  pid_t pid = 0;
  pid_t supervisor_pid = 0;
  /// The supervisor's `protocol::version`. Version 1 did not record it.
  int protocol_version = 1;
  std::optional<uid_t> host_id;
  std::optional<netns::Link> link;
  /// "nat" or "gateway", or empty if Hutch does not route its traffic.
  std::string route;
  std::string why_no_nat;
  /// The inodes of the gateway's sockets, which are in the sandbox's namespace but not its own.
  std::vector<ino_t> gateway_sockets;
  std::vector<netns::Port> ports;
  /// Its address on each shared network, by the network's id.
  std::map<std::string, std::string> addresses;
  /// If its workspace is layered, the path in /proc of the supervisor's mount of it.
  std::string mounted_workspace;

  std::int64_t finished_at = 0;
  ExitStatus exit;
  std::int64_t oom_kills = 0;
  /// Why Hutch could not start it, or lost track of it.
  std::string error;
  /// Set if a restart stopped it, so that `auto_remove` spares it even if that restart fails. It
  /// holds the id of the boot, since the files of such a sandbox are never synced.
  std::string restarted_in_boot;

  std::optional<Health> health;
  std::int64_t restart_count = 0;
  bool stopped_on_request = false;
  /// Tells a pause that a user asked for from sleep. Only a sandbox that can sleep records it, so
  /// that waking needs no write.
  bool paused_on_request = false;
};

/// Whether it is paused only for being idle, and so wakes when it is used.
inline bool is_asleep(const Record& record, const State& state) {
  return state.status == Status::paused && record.settings.session.pauses_when_idle &&
         !state.paused_on_request;
}

std::string encode(const Record& record);
std::string encode(const State& state);
Record decode_record(std::string_view json);
State decode_state(std::string_view json);

}  // namespace hutch::sandbox
