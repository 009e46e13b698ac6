#include "runtime/sandbox/plan/lease.hpp"

#include <linux/nsfs.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "images/layer/large_ids.hpp"
#include "runtime/container/proc_files.hpp"
#include "runtime/container/setuid/guard.hpp"
#include "runtime/sandbox/plan/namespaces.hpp"
#include "runtime/sandbox/plan/plan.hpp"
#include "runtime/sandbox/plan/process.hpp"
#include "runtime/sandbox/plan/rootless.hpp"
#include "runtime/sandbox/state/volumes.hpp"

namespace hutch::sandbox {
namespace {

/// Returns the name of a kind of namespace in /proc/PID/ns. Its flag has the same name.
const char* name_of_shared_kind(int kind) {
  if (kind == CLONE_NEWNET) {
    return "net";
  }
  return kind == CLONE_NEWPID ? "pid" : "ipc";
}

std::string describe_sharing(const Settings& settings, int kind) {
  return fmt::format("--{} {}", name_of_shared_kind(kind),
                     printable(settings.namespaces.mode_of(kind)));
}

struct RunningSandbox {
  Record record;
  /// The directory in /proc of its first process.
  Fd process;
};

[[noreturn]] void fail_no_lender() {
  fail(ErrorCode::not_found, "there is no such sandbox; see 'hutch ps -a'");
}

RunningSandbox find_running_sandbox(const Store& store, const std::string& name) {
  std::optional<Record> record = store.try_find(name);
  const std::optional<Directory> directory = record ? store.try_open(record->id) : std::nullopt;
  if (!directory) {
    fail_no_lender();
  }
  record->require_intact();
  const State state = directory->read_state();
  Fd process = try_open_file(current_directory, fmt::format("/proc/{}", state.pid), O_PATH);
  // While the supervisor listens, neither its pid nor that of its child has been reused.
  if (!process || !directory->try_connect() ||
      container::proc_field(container::read_proc_file(process, "status"), "PPid") !=
          std::to_string(state.supervisor_pid)) {
    fail(ErrorCode::not_running, "that sandbox is not running; start it first");
  }
  return {std::move(*record), std::move(process)};
}

Fd open_namespace_of(BorrowedFd process, std::string_view name) {
  try {
    return open_file(process, fmt::format("ns/{}", name), O_RDONLY);
  } catch (const Error& error) {
    throw error.error_number() == EACCES
        ? with_advice(error,
                      "without root, the sandboxes that one shares with must share with each other")
        : error;
  }
}

/// `other` is the path of a namespace.
bool is_same_namespace(BorrowedFd one, const std::string& other) {
  const struct stat status = status_of(open_file(current_directory, other, O_PATH));
  return status_of(one).st_ino == status.st_ino;
}

Fd parent_namespace_of(BorrowedFd user_namespace) {
  return Fd(check(::ioctl(user_namespace.get(), NS_GET_PARENT), "find its user namespace"));
}

constexpr const char* own_user_namespace = "/proc/self/ns/user";

/// Decides whether the sandbox joins the other's user namespace too. With ids of its own, it could
/// use few of the things that it finds there.
bool shares_user_namespace(const Settings& settings, const Settings& other,
                           const spec::Spec& spec) {
  const bool has_own = settings.isolation.why_no_user_namespace.empty();
  const bool other_has_own = other.isolation.why_no_user_namespace.empty();
  // The other may run without a setuid guard. With the same ids, it could change a file of our
  // binds, which it gets through /proc or as a descriptor.
  if (container::needs_setuid_guard(spec) && container::has_exposed_bind(spec)) {
    if (settings.namespaces.shared.size() == 1 &&
        settings.namespaces.shared.contains(CLONE_NEWNET)) {
      return false;
    }
    if (has_own == other_has_own) {
      fail(ErrorCode::conflict,
           "that sandbox could leave a setuid file in a writable -v of this one; mount it :ro, or "
           "use a volume");
    }
  }
  if (has_own && !other_has_own) {
    fail(ErrorCode::conflict, "that sandbox has no user namespace to share; pass --userns host");
  }
  if (has_own && settings.isolation.kept_user != other.isolation.kept_user) {
    fail(ErrorCode::conflict,
         "the two would share their ids; pass --userns keep-id to both or to neither");
  }
  return has_own;
}

void require_own_shm(const Record& other) {
  // A bind there would be a place of the host's, or a volume, that this sandbox was not given.
  const auto binds_shm = [](const spec::Mount& mount) {
    return mount.type != "tmpfs" && is_at_or_below("/dev/shm", mount.destination);
  };
  if (!other.settings.namespaces.has_shm || std::ranges::any_of(other.mounts(), binds_shm)) {
    fail(ErrorCode::conflict, "that sandbox has no /dev/shm of its own to share");
  }
}

/// The user's own come first, so that an image cannot crowd them out.
images::LargeIds find_large_ids(const Record& record, const spec::Spec& spec) {
  images::LargeIds ids;
  std::vector<std::string_view> names = split(user_of(record), ':');
  names.insert(names.end(), spec.process.extra_groups.begin(), spec.process.extra_groups.end());
  for (const std::string_view name : names) {
    ids.add(parse_integer<uid_t>(name).value_or(0));
  }
  for (const std::string& layer : spec.root.overlay->layers) {
    ids.add_noted(layer);
  }
  return ids;
}

}  // namespace

NamespaceLease::NamespaceLease(const Store& store, const Directory& directory, const Record& record,
                               spec::Spec& spec) {
  const Settings& settings = record.settings;
  for (const auto& shared : settings.namespaces.shared) {
    in_context(describe_sharing(settings, shared.first),
               [&] { join(store, record, shared.first, spec); });
  }
  const bool has_user_namespace = settings.isolation.why_no_user_namespace.empty();
  if (!is_host_root()) {
    adapt_to_rootless(directory, spec);
    if (has_user_namespace && !spec.user_namespace) {
      spec.user_namespace = nested_user_namespace();
      keep_ids(settings.isolation.kept_user, spec);
    }
    host_id_ = host_uid_of(spec.user_namespace ? spec.user_namespace->uids.at(0).outside : 0);
  } else if (spec.user_namespace) {
    spec::UserNamespace joined = *spec.user_namespace;
    host_id_ = joined.uids.at(0).outside;
    map_to_id_range(*host_id_, spec);
    spec.user_namespace = std::move(joined);
  } else if (has_user_namespace) {
    reserve_ids(store, record, spec);
  }
  // The host's IPC objects have no id-mapped view, and before Linux 6.3 neither has its /dev/shm.
  const auto shm = std::ranges::find(spec.mounts, "/dev/shm", &spec::Mount::destination);
  if (settings.namespaces.is_hosts(CLONE_NEWIPC) && has_standard_shm(record) &&
      shm != spec.mounts.end()) {
    std::erase(shm->options, "ridmap");
  }
}

void NamespaceLease::join(const Store& store, const Record& record, int kind, spec::Spec& spec) {
  const Settings& settings = record.settings;
  const RunningSandbox other = find_running_sandbox(store, settings.namespaces.shared.at(kind));
  const char* name = name_of_shared_kind(kind);
  Fd shared = open_namespace_of(other.process, name);
  if (is_same_namespace(shared, fmt::format("/proc/self/ns/{}", name))) {
    fail(ErrorCode::conflict, "that sandbox has the host's namespace; pass --{} host", name);
  }
  if (shares_user_namespace(settings, other.record.settings, spec)) {
    join_user_namespace(store, other.process, spec);
  }
  if (kind == CLONE_NEWIPC && has_standard_shm(record)) {
    require_own_shm(other.record);
    spec.namespaces.joined_shm =
        keep(container::clone_shm_of(open_namespace_of(other.process, "mnt")));
  }
  spec.namespaces.joined[kind] = keep(std::move(shared));
}

void NamespaceLease::join_user_namespace(const Store& store, BorrowedFd process, spec::Spec& spec) {
  // Opening the namespace last shows that its sandbox still ran when we took a share of its ids.
  const spec::UserNamespace ids{parse_id_map(read_file(process, "uid_map")),
                                parse_id_map(read_file(process, "gid_map"))};
  if (is_host_root() && !spec.user_namespace) {
    // The first extent has a range to itself, and any others have a second.
    ranges_.push_back(container::IdRange::share(store.directory().fd(), ids.uids.at(0).outside));
    ranges_.push_back(container::IdRange::share(store.directory().fd(), ids.uids.back().outside));
  }
  Fd user = open_namespace_of(process, "user");
  if (!is_same_namespace(parent_namespace_of(user), own_user_namespace)) {
    fail(ErrorCode::conflict, "that sandbox's first process has left its user namespace");
  }
  if (spec.user_namespace && !is_same_namespace(user, spec.namespaces.joined.at(CLONE_NEWUSER))) {
    fail(ErrorCode::conflict,
         "a sandbox can join only one user namespace, so those that it shares with must share "
         "with each other");
  }
  spec.user_namespace = ids;
  spec.namespaces.joined[CLONE_NEWUSER] = keep(std::move(user));
}

void NamespaceLease::reserve_ids(const Store& store, const Record& record, spec::Spec& spec) {
  const auto reserve = [&] {
    return ranges_.emplace_back(container::IdRange::reserve(store.directory().fd())).base();
  };
  host_id_ = reserve();
  map_to_id_range(*host_id_, spec);
  if (const images::LargeIds large =
          exchange_large_ids(store, record, find_large_ids(record, spec));
      !large.empty()) {
    IdMap& uids = spec.user_namespace->uids;
    std::ranges::copy(large.map_to(reserve()), std::back_inserter(uids));
    spec.user_namespace->gids = uids;
  }
}

std::string NamespaceLease::keep(Fd file) {
  return proc_path(kept_.emplace_back(std::move(file)));
}

void resolve_namespace_lenders(const Store& store, Record& record) {
  for (auto& shared : record.settings.namespaces.shared) {
    if (shared.first == CLONE_NEWNET) {
      continue;  // That lender is resolved with the other network settings.
    }
    // A request with the same names still fits the session.
    record.keep_first_settings();
    in_context(describe_sharing(record.settings, shared.first), [&] {
      const std::optional<Record> lender = store.try_find(shared.second);
      if (!lender) {
        fail_no_lender();
      }
      shared.second = lender->id;
    });
  }
}

Fd find_supervisors_namespace(const Store& store, const Settings& settings) {
  if (settings.namespaces.shared.empty() || ::geteuid() == 0) {
    return {};
  }
  const auto& shared = *settings.namespaces.shared.begin();
  return in_context(describe_sharing(settings, shared.first), [&] {
    Fd found = open_namespace_of(find_running_sandbox(store, shared.second).process, "user");
    for (Fd parent = parent_namespace_of(found); !is_same_namespace(parent, own_user_namespace);
         parent = parent_namespace_of(found)) {
      found = std::move(parent);
    }
    return found;
  });
}

}  // namespace hutch::sandbox
