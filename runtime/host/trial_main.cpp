// hutch-trial makes one trial for `hutch doctor`. It tries a feature of the kernel with the code
// that a supervisor would use. Whatever it mounts or links goes with its namespaces.

#include <sched.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstdlib>
#include <map>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/helper.hpp"
#include "base/io.hpp"
#include "base/path.hpp"
#include "base/pidfd.hpp"
#include "base/privilege.hpp"
#include "base/remove_tree.hpp"
#include "base/root.hpp"
#include "base/spawn.hpp"
#include "base/store_disk.hpp"
#include "netns/kernel/bridge.hpp"
#include "netns/kernel/forwarding.hpp"
#include "netns/kernel/routing.hpp"
#include "netns/uplink.hpp"
#include "runtime/cgroup/devices.hpp"
#include "runtime/cgroup/usage.hpp"
#include "runtime/container/children.hpp"
#include "runtime/container/overlay.hpp"
#include "runtime/host/host.hpp"
#include "runtime/host/trial.hpp"
#include "runtime/sandbox/client/start.hpp"
#include "runtime/sandbox/plan/rootless.hpp"
#include "runtime/security/capabilities.hpp"
#include "runtime/security/seccomp_filter.hpp"
#include "runtime/security/seccomp_profile.hpp"

namespace hutch::host {
namespace {

using Scratch = const std::string&;

void require(bool condition, std::string_view otherwise) {
  if (!condition) {
    fail(ErrorCode::unsupported, "{}", otherwise);
  }
}

void in_child(BorrowedFd cgroup, const std::function<void()>& work) {
  auto ends = Channel::open_to("the trial's child");
  const Child child = [&] {
    const Channel parent(std::move(ends.second), "the trial");
    return Child(container::fork_process({.cgroup = cgroup}, parent, [&] {
      work();
      parent.send(Passed{});
    }));
  }();
  ends.first.expect<Passed>();
}

void try_system_calls(Scratch /*unused*/) {
  open_pidfd(::getpid());
  (void)Root::at("/").open("proc", O_PATH);
  in_child({}, [] { check(::close_range(~0U, ~0U, 0), "close a range of descriptors"); });
}

/// No other process ever joins this namespace, so its ids need not be reserved.
container::EarlyNamespaces create_user_namespace() {
  const IdMap spare = {{0, 0x70000000, ids_per_sandbox}};
  return container::create_early_namespaces(
      cgroup::Cgroup({}, {}),
      is_host_root() ? spec::UserNamespace{spare, spare} : sandbox::nested_user_namespace());
}

void try_user_namespaces(Scratch /*unused*/) {
  container::enter_as_root(create_user_namespace().user, CLONE_NEWUSER);
  // A security module may grant the namespace, and withhold every capability in it.
  check(::unshare(CLONE_NEWNS), "use capabilities in a user namespace");
}

void try_subordinate_ids(Scratch /*unused*/) {
  const uid_t count =
      std::min(count_ids(read_id_map("uid_map")), count_ids(read_id_map("gid_map")));
  require(count >= ids_per_sandbox,
          fmt::format("sandboxes have {} of {} user ids, and root owns the files of the rest",
                      count, ids_per_sandbox));
}

void try_namespaces(Scratch scratch) {
  container::enter_private_mount_namespace();
  const auto tree = container::MountTree::create("tmpfs", {}, 0);
  tree.make_read_only();
  tree.attach(ensure_directory(current_directory, scratch, 0700));
  const std::map<std::string, int> kinds = {{"cgroup", CLONE_NEWCGROUP},
                                            {"IPC", CLONE_NEWIPC},
                                            {"network", CLONE_NEWNET},
                                            {"pid", CLONE_NEWPID},
                                            {"UTS", CLONE_NEWUTS}};
  for (const auto& kind : kinds) {
    check(::unshare(kind.second), "create the {} namespace", kind.first);
  }
}

void try_seccomp(Scratch /*unused*/) {
  check(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "give up new privileges");
  security::load_filter(security::compile_filter(
      security::default_seccomp_profile(security::default_capabilities())));
  require(::personality(ADDR_NO_RANDOMIZE) < 0, "the filter let a forbidden call through");
}

/// Replacing a layer's directory takes a whiteout and an extended attribute, which are what some
/// filesystems lack.
void replace_a_directory_on_overlay(Scratch scratch, const container::EarlyNamespaces& namespaces) {
  const std::string layer = scratch + "/layers/lowest";
  const std::string writable = scratch + "/writable";
  for (const std::string& path : {layer + "/directory", writable + "/upper", writable + "/work"}) {
    ensure_directory(current_directory, path, 0755);
  }
  container::enter_private_mount_namespace();
  const spec::Overlay overlay{.layers = {layer},
                              .directory = writable,
                              .is_volatile = true,
                              .user_attributes = !is_host_root(),
                              .id_mapped = namespaces.user && is_host_root()};
  const container::MountTree root = container::mount_overlay(overlay, writable, namespaces);
  if (namespaces.user) {
    container::enter_as_root(namespaces.user, CLONE_NEWUSER);
  }
  check(::unlinkat(root.fd().get(), "directory", AT_REMOVEDIR), "delete a layer's directory");
  check(::mkdirat(root.fd().get(), "directory", 0755), "replace a layer's directory");
}

void try_overlayfs(Scratch scratch) {
  replace_a_directory_on_overlay(scratch, {});
}

void try_id_mapped_mounts(Scratch scratch) {
  replace_a_directory_on_overlay(scratch, create_user_namespace());
}

/// The cgroups are named after the trial's directory, so that a killed trial's can be found.
cgroup::Paths cgroups_of(Scratch scratch) {
  const auto [parent, trial] = split_path(scratch);
  return cgroup::choose_paths(fmt::format("hutch-trial-{}{}", trial, split_path(parent).name));
}

cgroup::Paths new_cgroups(Scratch scratch) {
  cgroup::Paths paths = cgroups_of(scratch);
  ensure_directory(current_directory, scratch, 0700);
  return paths;
}

void try_cgroup_v2(Scratch scratch) {
  cgroup::Cgroup cgroup(new_cgroups(scratch), {});
  const auto leaf = cgroup.take_leaf();
  in_child(leaf->fd(), [&] { cgroup::join_legacy(cgroup.paths()); });
  leaf->kill();
}

void try_device_rules(Scratch scratch) {
  const cgroup::Cgroup cgroup(new_cgroups(scratch), {});
  cgroup::restrict_devices(cgroup.fd(), {});
  in_child(cgroup.fd(), [] {
    const Fd device(::open("/dev/null", O_RDONLY | O_CLOEXEC));
    require(!device && errno == EPERM, "a forbidden device could be opened");
  });
}

/// Both ends are in namespaces of ours.
void try_network(const std::function<void(const netns::Namespace&)>& connect) {
  check(::unshare(CLONE_NEWNET), "create a network namespace");
  auto ends = Channel::open_to("the trial's child");
  const Channel parent(std::move(ends.second), "the trial");
  const Child guest(container::fork_process({.flags = CLONE_NEWNET}, parent, [&] {
    container::close_all_except({parent.fd()});
    (void)parent.try_receive();
  }));
  const auto network = netns::Namespace::of_process(guest.pid());
  network.visit([] {
    const netns::Netlink netlink;
    bring_up(netlink, netlink.index_of("lo"));
  });
  connect(network);
}

void try_gateway(Scratch /*unused*/) {
  try_network([](const netns::Namespace& guest) {
    const netns::Uplink uplink(guest, netns::Uplink::Kind::gateway);
  });
}

void try_veth(Scratch /*unused*/) {
  try_network(
      [](const netns::Namespace& guest) { connect_to_host(guest, netns::Admits::replies); });
}

void try_nat(Scratch /*unused*/) {
  const auto obstacle = netns::find_obstacle_to_forwarding();
  require(!obstacle, obstacle.value_or(""));
  try_network([](const netns::Namespace& guest) {
    // This changes only our own network namespace.
    write_setting(current_directory, "/proc/sys/net/ipv4/ip_forward", "1");
    const netns::Uplink uplink(guest, netns::Uplink::Kind::nat);
    require(uplink.has_nat(), uplink.why_no_nat());
  });
}

void try_bridge(Scratch /*unused*/) {
  try_network([](const netns::Namespace& guest) {
    const netns::Namespace bridge = netns::create_bridge();
    plug(open_netlink_in(bridge), open_netlink_in(guest), guest.fd(), {"10.0.0.2", "10.0.0.0/24"});
  });
}

// The remaining features can be tried only in a real sandbox, from a store with one image.

struct Trial {
  std::string scratch;
  /// A value for `--userns`.
  std::string userns;
};

constexpr const char* store_path = "/store";
constexpr const char* image_name = "trial";
constexpr const char* program = "hutch-payload";

void make_image(const StoreDirectory& store, const std::string& directory) {
  replace_file(ensure_directory(current_directory, directory, 0755), program,
               read_file(current_directory, helper_path(program), SIZE_MAX), Durability::cached,
               0755);
  const images::Store images(store, {});
  const Fd empty_tar = make_memory_file("tar", std::string(1024, '\0'));
  const images::NamedImage empty =
      images.import_rootfs(proc_path(empty_tar), {"empty"}, Verbosity::silent);
  images.commit({.image_name = image_name, .base = empty.id, .upper = directory},
                Verbosity::silent);
}

void require_success(const sandbox::Started& sandbox, std::string_view otherwise) {
  if (const int code = sandbox.command.receive_status().code; code != 0) {
    fail(ErrorCode::unsupported, "{} (status {})", otherwise, code);
  }
}

/// Starts `hutch-payload task` in the trials' store. The sandbox ends with this process.
sandbox::Started start(const Trial& trial, const char* task, SandboxConfig config = {}) {
  config.image_name = image_name;
  config.default_command = fmt::format("/{} {}", program, task);
  config.userns = trial.userns;
  config.auto_remove = true;
  config.remove_on_exit = true;
  const sandbox::Store store(trial.scratch + store_path);
  images::PinnedImage image =
      images::Store(store.directory(), {}).acquire({image_name, images::PullPolicy::never});
  return sandbox::try_run(store, {"", sandbox::make_settings(config), std::move(image)}).value();
}

void remove_store(const std::string& scratch) {
  const auto top = StoreDirectory::try_open(scratch + store_path);
  if (!top) {
    return;
  }
  // A start that hangs keeps its sandbox's lock until the processes that it waits for have ended.
  for (const sandbox::Record& record : sandbox::Store(top->path()).read_records()) {
    if (!record.cgroups.unified.empty()) {
      try {
        write_setting(current_directory, record.cgroups.unified + "/cgroup.kill", "1");
      } catch (const Error&) {
        // It has no cgroup yet, or none any more.
      }
    }
  }
  empty_store(*top);
  store_disk::remove(top->path());
}

/// This makes the image, so it must run before the other trials in sandboxes.
void try_sandbox(const Trial& trial) {
  make_image(StoreDirectory::open(trial.scratch + store_path), trial.scratch + "/image");
  require_success(start(trial, payload::nothing),
                  "a program that does nothing failed in a sandbox");
}

void try_delegated_cgroup(const Trial& trial) {
  require(!start(trial, payload::nothing).handle.record().cgroups.unified.empty(),
          "no cgroup is delegated to this user");
}

/// This stays below the limit, since an out-of-memory kill would alarm the host's monitoring.
void try_memory_limit(const Trial& trial) {
  const sandbox::Started sandbox = start(trial, payload::idle, {.mem_limit = "64m"});
  require(cgroup::read_usage(sandbox.handle.record().cgroups).memory_bytes != 0,
          "a sandbox's memory is not counted against its limit");
}

void try_cpu_limit(const Trial& trial) {
  const auto began = std::chrono::steady_clock::now();
  require_success(start(trial, payload::spin, {.cpu_period = 10'000, .cpu_quota = 2'000}),
                  "a program failed under a CPU limit");
  // With a fifth of a core the program takes five times as long, less an overrun of one clock tick.
  require(std::chrono::steady_clock::now() - began >= 2 * payload::spin_time,
          "a sandbox ran faster than its CPU limit allows");
}

void try_pids_limit(const Trial& trial) {
  require_success(start(trial, payload::multiply, {.pids_limit = payload::child_count / 2}),
                  "a sandbox was not held to its limit on pids");
}

void try_freeze(const Trial& trial) {
  const sandbox::Started sandbox = start(trial, payload::idle);
  sandbox.handle.pause();
  require(sandbox.handle.state().status == sandbox::Status::paused,
          "a paused sandbox is not frozen");
  sandbox.handle.unpause();
}

void try_browser_sandbox(const Trial& trial) {
  require_success(start(trial, payload::nest, {.security_opt = {"seccomp=browser"}}),
                  "a program in a sandbox cannot use a user namespace of its own");
}

void try_store(Scratch scratch, const std::string& store) {
  const bool exists = StoreDirectory::try_open(store).has_value();
  require(!store_disk::has_failed(store), "its disk has lost a write, and is now read-only");
  check(::mkdir(scratch.c_str(), 0700), "write to {}", quote(split_path(scratch).parent));
  // Where a new store would get a disk, the trials get one.
  if (Fd directory = open_directory(current_directory, scratch);
      !exists && store_disk::try_create(directory)) {
    store_disk::enter(std::move(directory));
  }
}

void remove_scratch(Scratch scratch) {
  for (const Feature feature : {Feature::cgroup_v2, Feature::device_rules}) {
    const std::string directory = fmt::format("{}/{}", scratch, name_of(feature));
    if (try_status_of(current_directory, directory)) {
      cgroup::destroy(cgroups_of(directory));
    }
  }
  remove_store(scratch);
  store_disk::remove(scratch);
  const auto [parent, name] = split_path(scratch);
  remove_tree(open_file(current_directory, parent, O_PATH), name);
}

void try_feature(std::string_view name, Scratch scratch, const std::string& argument) {
  if (name == name_of(Feature::store)) {
    return try_store(scratch, argument);
  }
  if (name == clean_up) {
    return remove_scratch(scratch);
  }
  std::map<std::string_view, void (*)(const Trial&)> in_sandboxes = {
      {name_of(Feature::sandbox), try_sandbox},
      {name_of(Feature::memory_limit), try_memory_limit},
      {name_of(Feature::cpu_limit), try_cpu_limit},
      {name_of(Feature::pids_limit), try_pids_limit},
      {name_of(Feature::freeze), try_freeze},
      {name_of(Feature::browser_sandbox), try_browser_sandbox}};
  if (!is_host_root()) {
    in_sandboxes[name_of(Feature::cgroup_v2)] = try_delegated_cgroup;
  }
  if (const auto found = in_sandboxes.find(name); found != in_sandboxes.end()) {
    return found->second({scratch, argument});
  }
  const std::map<std::string_view, void (*)(Scratch)> trials = {
      {name_of(Feature::system_calls), try_system_calls},
      {name_of(Feature::user_namespaces), try_user_namespaces},
      {name_of(Feature::subordinate_ids), try_subordinate_ids},
      {name_of(Feature::namespaces), try_namespaces},
      {name_of(Feature::seccomp), try_seccomp},
      {name_of(Feature::overlayfs), try_overlayfs},
      {name_of(Feature::id_mapped_mounts), try_id_mapped_mounts},
      {name_of(Feature::cgroup_v2), try_cgroup_v2},
      {name_of(Feature::device_rules), try_device_rules},
      {name_of(Feature::gateway), try_gateway},
      {name_of(Feature::veth), try_veth},
      {name_of(Feature::nat), try_nat},
      {name_of(Feature::bridge), try_bridge}};
  trials.at(name)(fmt::format("{}/{}", scratch, name));
}

}  // namespace
}  // namespace hutch::host

int main(int argc, char** argv) {
  using namespace hutch;
  const Channel caller(Fd(helper_channel_fd), "the caller");
  try {
    host::require(argc == 4, "expected a feature, a directory and an argument");
    ::umask(022);
    host::try_feature(argv[1], argv[2], argv[3]);
    caller.send(host::Passed{});
    return EXIT_SUCCESS;
  } catch (const std::exception&) {
    caller.send_error(current_error());
    return EXIT_FAILURE;
  }
}
