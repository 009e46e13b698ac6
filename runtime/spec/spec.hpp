#pragma once

#include <sched.h>
#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/privilege.hpp"
#include "hutch/process.hpp"
#include "runtime/spec/resources.hpp"

// A container as plain data. Each field means what the OCI runtime specification says, whoever
// filled it in. A field that the specification lacks is marked "Extension", and is off by default.
namespace hutch::spec {

struct ResourceLimit {
  /// An RLIMIT_ constant, and its name.
  int resource = 0;
  std::string name;
  std::uint64_t soft = 0;
  std::uint64_t hard = 0;

  bool operator==(const ResourceLimit&) const = default;
};

/// As for sched_setattr(2).
struct Scheduler {
  std::uint32_t policy = 0;
  std::uint64_t flags = 0;
  std::int32_t nice = 0;
  std::uint32_t priority = 0;
  std::uint64_t runtime = 0;
  std::uint64_t deadline = 0;
  std::uint64_t period = 0;
};

/// As for set_mempolicy(2). `mode` includes the MPOL_F_ flags.
struct MemoryPolicy {
  int mode = 0;
  std::vector<unsigned long> node_mask;
};

/// The ids, limits and scheduling of a process. What is unset is inherited from the caller.
struct Attributes {
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
  mode_t umask = 022;
  std::vector<ResourceLimit> limits;
  std::optional<int> oom_score_adjustment;
  std::optional<Scheduler> scheduler;
  /// As for ioprio_set(2).
  std::optional<int> io_priority;
  /// As for personality(2).
  std::optional<unsigned> personality;
  /// Extension: if the working directory has to be created, it is given to the user.
  bool owns_created_cwd = false;
  /// Extension: its descendants become its children when their parents end.
  bool adopts_orphans = false;
  /// Extension: it has the caller's additional groups, in place of `groups`.
  bool keeps_groups = false;
  std::optional<MemoryPolicy> memory_policy;
};

struct Process {
  /// For a container's first process it may be empty. Then the init alone keeps the container open.
  std::vector<std::string> args;
  /// NAME=VALUE. HOME is added from the container's /etc/passwd unless it is here.
  std::vector<std::string> env;
  std::string cwd;
  /// Extension: NAME or UID, then optionally :GROUP or :GID. Unless it is empty, it is looked up in
  /// the container's /etc/passwd and /etc/group, and the result replaces the ids in `attributes`.
  std::string user;
  std::optional<TerminalSize> terminal;
  Attributes attributes;
  /// Extension: unless it is empty, an exec'd command can read it from descriptor 3.
  std::string extra_input;
  /// Extension: names or ids of groups to join besides those of `user`, which must be set.
  std::vector<std::string> extra_groups;
};

/// A SECCOMP_RET_ value, with its errno.
using SeccompAction = std::uint32_t;

struct SeccompCondition {
  enum class Operator { not_equal, less, at_most, equal, at_least, greater, masked_equal };

  unsigned argument = 0;
  Operator op = Operator::equal;
  /// For `masked_equal` this is the mask, and `masked_value` is what to compare with.
  std::uint64_t value = 0;
  std::uint64_t masked_value = 0;
};

struct SeccompRule {
  std::vector<std::string> calls;
  SeccompAction action = 0;
  /// All must hold.
  std::vector<SeccompCondition> conditions;
};

struct SeccompProfile {
  SeccompAction default_action = 0;
  /// The first rule that matches a call decides it.
  std::vector<SeccompRule> rules;
  /// The architectures that the rules apply to besides the native one, such as "x86". Calls of any
  /// other get ENOSYS.
  std::vector<std::string> extra_architectures;
  /// Calls that are newer than any in the rules get ENOSYS, so that programs fall back.
  bool hides_newer_calls = false;
  /// SECCOMP_FILTER_FLAG_ bits.
  unsigned flags = 0;
};

/// One bit for each capability, by its number.
using Capabilities = std::uint64_t;

struct CapabilitySets {
  Capabilities effective = 0;
  Capabilities permitted = 0;
  Capabilities inheritable = 0;
  Capabilities ambient = 0;
};

/// An empty label leaves the process with the one that it has.
struct Labels {
  std::string apparmor;
  std::string selinux;
};

/// The restrictions on every process of a container.
struct Security {
  /// The bounding set.
  Capabilities capabilities = 0;
  bool no_new_privileges = false;
  std::optional<SeccompProfile> seccomp;
  /// Each process gets a new session keyring, which counts against the user's quota of keys.
  bool new_keyring = true;
  CapabilitySets sets;
  /// Extension: a process whose user is not root gets empty sets. Otherwise it would hold `sets`
  /// at its exec, and no_new_privs would let a setuid program keep them.
  bool sets_for_root_only = false;
  Labels labels;
  /// Extension: a command that is a 32-bit x86 program is refused with the reason. Under a filter
  /// that knows none of its calls, it would crash without a word.
  bool refuses_32_bit_programs = false;
};

struct Mount {
  std::string destination;
  /// "bind", "cgroup" for the container's own cgroups, or the name of a filesystem.
  std::string type;
  std::string source;
  /// As for mount(8). A leading "r", as in "rbind" or "rro", extends an option to the mounts below.
  std::vector<std::string> options;
  /// The maps for "idmap" and "ridmap". If they are empty, the container's own are used.
  IdMap uids;
  IdMap gids;

  bool operator==(const Mount&) const = default;
};

/// A node to create.
struct Device {
  std::string path;
  /// 'c', 'b', or 'p' for a FIFO
  char type = 'c';
  unsigned major = 0;
  unsigned minor = 0;
  unsigned permissions = 0666;
  unsigned gid = 0;
  /// The path of the same device on the host, which is bound where no node can be created.
  std::string host_path = path;
  unsigned uid = 0;
};

/// The layers of an overlay filesystem.
struct Overlay {
  /// Absolute paths, lowest first.
  std::vector<std::string> layers;
  /// The directory that holds `upper` and `work`.
  std::string directory;
  /// Nothing is ever synced, and the upper directory cannot be mounted a second time.
  bool is_volatile = false;
  /// overlayfs keeps its attributes under `user.`, as it must without the host's root.
  bool user_attributes = false;
  /// The layers are id-mapped with the container's user namespace, as "idmap" does for a mount.
  bool id_mapped = false;
};

struct RootFilesystem {
  /// An absolute path.
  std::string path;
  bool read_only = false;
  /// MS_PRIVATE, MS_SLAVE, MS_SHARED or MS_UNBINDABLE. It also decides which of the host's mount
  /// events a bind can share.
  unsigned long propagation = 0;
  /// Extension: this is first mounted on `path`, where only the container sees it.
  std::optional<Overlay> overlay;
  /// Extension: where the root is attached if the container shares the caller's mount namespace.
  /// The caller makes this directory, and later unmounts all that is stacked on it.
  std::string mount_point;
};

/// Namespaces are named by their CLONE_NEW flags. One that is neither created nor joined is shared
/// with the caller.
struct Namespaces {
  /// A new user namespace is in `Spec::user_namespace` instead.
  int created =
      CLONE_NEWCGROUP | CLONE_NEWIPC | CLONE_NEWNET | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWUTS;
  /// The path of each namespace to join.
  std::map<int, std::string> joined;
  /// The content of timens_offsets, for a new time namespace.
  std::string clock_offsets;
  /// Extension: the path of a detached mount, which takes the place of the tmpfs on /dev/shm. POSIX
  /// shared memory lives there, and so does not come with a joined IPC namespace.
  std::string joined_shm;

  [[nodiscard]] bool creates(int kind) const { return (created & kind) != 0; }
  [[nodiscard]] bool has(int kind) const { return creates(kind) || joined.contains(kind); }
};

struct UserNamespace {
  IdMap uids;
  IdMap gids;
};

/// Extension: whether hutch-init is the first process, and starts the command.
enum class Init {
  none,
  /// Only CAP_SYS_PTRACE opens its files in /proc.
  hidden,
  /// Its user can read its variables and open its streams. The spec must keep that user from
  /// tracing it and from writing to its memory.
  readable,
};

struct Spec {
  Process process;
  Security security;
  /// An empty name leaves the namespace with the one that it has.
  std::string hostname;
  std::string domain_name;

  RootFilesystem root;
  /// Extension: these directories become mount points first, so that they cannot be renamed.
  std::vector<std::string> pinned_paths;
  /// They are mounted in this order.
  std::vector<Mount> mounts;
  /// Extension: /proc/self/mountinfo has that order too. In a user namespace, that costs a copy
  /// of each bind.
  bool lists_mounts_in_order = false;
  /// Extension: a bind whose source is one of these keys is made from an overlay that is mounted
  /// already. The value is a path to that in /proc.
  std::map<std::string, std::string> overlay_sources;
  /// Extension: it is an error if the path of a bind's source has a symbolic link in it.
  bool refuses_links_in_sources = false;
  std::vector<Device> devices;
  /// Extension: `devices` are created on the host, in the tmpfs for /dev, before it is attached.
  /// Then they are real nodes even in a user namespace, and no link in the image can redirect them.
  bool creates_devices_on_host = false;
  std::vector<std::string> masked_paths;
  std::vector<std::string> read_only_paths;
  /// The keys are paths below /proc/sys.
  std::map<std::string, std::string> sysctls;

  std::optional<UserNamespace> user_namespace;
  Namespaces namespaces;

  Limits limits;
  /// `std::nullopt` allows every device.
  std::optional<std::vector<DeviceRule>> allowed_devices;
  Init init = Init::none;
};

}  // namespace hutch::spec
