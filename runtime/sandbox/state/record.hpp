#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/process_identity.hpp"
#include "base/units.hpp"
#include "hutch/process.hpp"
#include "images/image.hpp"
#include "netns/port.hpp"
#include "netns/veth.hpp"
#include "runtime/cgroup/paths.hpp"
#include "runtime/config/change.hpp"
#include "runtime/config/settings.hpp"

namespace hutch::sandbox {

inline constexpr std::size_t id_length = 64;
inline constexpr std::size_t short_id_length = 12;

/// How long a command has to end after its stop signal, unless the user chooses.
inline constexpr std::chrono::seconds default_stop_timeout{10};

/// What a sandbox is. Times are nanoseconds since 1970.
struct Record {
  std::string id;
  /// The session id.
  std::string name;
  std::int64_t created = 0;
  Settings settings;
  /// What it was asked to be, once an update or a fork has made `settings` differ from that.
  std::optional<Settings> first_settings;
  /// If it was made with overrides: what its factory would have made without them.
  std::optional<Settings> factory_settings;

  std::string image_id;
  images::RunConfig image_config;
  bool image_trusted = false;
  /// Empty unless the image is a desktop.
  std::string vnc_password;
  /// Where else to look for the image.
  std::vector<std::string> image_stores;

  /// Written down before they are made, so that anyone can remove them.
  cgroup::Paths cgroups;
  /// With `remove_on_exit`.
  std::optional<ProcessIdentity> owner;
  /// With a time to live.
  std::optional<std::int64_t> expires_at;
  /// With a disk limit, the quota project that its files are in.
  std::uint32_t disk_project = 0;
  /// A fork whose files are still being copied. It goes, with its workspace, if that is cut short.
  bool unfinished = false;
  /// The variables that stand for its vaults' secrets, as of its last start.
  Variables placeholders;
  /// The hosts of this machine's package mirrors, as of its last start, if its policy needs them.
  std::string host_mirrors;

  /// Never stored: its file could not be read. Only the id is known, and perhaps `image_id` and
  /// `auto_remove`.
  bool damaged = false;
  void require_intact() const;

  /// Call it before changing `settings`.
  void keep_first_settings();
  /// A copy with the change made. Throws if any part of the change is wrong.
  [[nodiscard]] Record with(const Change& change) const;

  /// Counts from now.
  void set_ttl(std::optional<std::chrono::milliseconds> ttl);
  [[nodiscard]] bool has_expired() const {
    return expires_at && *expires_at <= now_in_nanoseconds();
  }

  /// Whether it is to be deleted as soon as it is not running.
  [[nodiscard]] bool is_disposable() const {
    return settings.auto_remove || unfinished || has_expired() || (owner && owner->has_ended());
  }
};

/// `paused` is never stored: the cgroup knows.
enum class Status { starting, running, paused, exited };

/// What became of a sandbox's last start.
struct State {
  Status status = Status::starting;
  std::int64_t started_at = 0;

  pid_t pid = 0;
  pid_t supervisor_pid = 0;
  /// The supervisor's `protocol::version`. The first did not record it.
  int protocol_version = 1;
  std::optional<uid_t> host_id;
  std::optional<netns::Link> link;
  /// "nat" or "gateway", if it has a way out.
  std::string route;
  std::string why_no_nat;
  std::vector<netns::Port> ports;

  std::int64_t finished_at = 0;
  ExitStatus exit;
  std::int64_t oom_kills = 0;
  /// Why Hutch could not start it, or lost track of it.
  std::string error;
};

std::string encode(const Record& record);
std::string encode(const State& state);
Record decode_record(std::string_view json);
State decode_state(std::string_view json);

}  // namespace hutch::sandbox
