#include "runtime/container/mounts.hpp"

#include <linux/magic.h>
#include <sys/mount.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/file_status.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "runtime/container/dev.hpp"
#include "runtime/container/mount_options.hpp"
#include "runtime/copy/tree.hpp"

namespace hutch::container {
namespace {

/// LXCFS and its like cover these, so that they show the container's limits.
constexpr std::array<std::string_view, 10> replaceable_in_proc = {
    "/proc/cpuinfo", "/proc/diskstats",
    "/proc/loadavg", "/proc/meminfo",
    "/proc/net/dev", "/proc/slabinfo",
    "/proc/stat",    "/proc/swaps",
    "/proc/uptime",  "/proc/sys/crypto/fips_enabled"};

/// A mount may cover parts of another procfs, such as one in a bind of the host's root.
bool is_guarded_in_proc(const Root& root, const spec::Mount& mount, BorrowedFd place) {
  return filesystem_of(place) == PROC_SUPER_MAGIC &&
         std::ranges::count(replaceable_in_proc, mount.destination) == 0 &&
         mount_id_of(place) == mount_id_of(root.open("/proc", O_PATH));
}

void map_owners(const MountTree& tree, const spec::Mount& mount, MountScope scope,
                const EarlyNamespaces& namespaces) {
  if (mount.uids.empty()) {
    map_into_container(tree, namespaces.user, scope);
  } else {
    tree.map_ids(create_user_namespace({mount.uids, mount.gids}), scope);
  }
}

Fd open_source(const spec::Mount& mount, const spec::Spec& spec) {
  if (const auto overlay = spec.overlay_sources.find(mount.source);
      overlay != spec.overlay_sources.end()) {
    return open_file(current_directory, overlay->second, O_PATH);
  }
  return spec.refuses_links_in_sources ? open_recorded_path(mount.source)
                                       : open_file(current_directory, mount.source, O_PATH);
}

/// Such a source may be on an earlier mount of the spec, and must then wait for that.
bool has_source_in_root(const spec::Mount& mount, const spec::Spec& spec) {
  return mount.source.starts_with(spec.root.path + "/") &&
         is_at_or_below(clean_path(mount.source), spec.root.path);
}

/// The source is inside the root, but a link may lead it to a shared mount of the host. Our mounts
/// below the bind must not spread to that.
MountTree make_bind_in_callers_namespace(spec::Mount mount, const spec::Spec& spec) {
  mount.source.replace(0, spec.root.path.size(), spec.root.mount_point);
  MountTree tree = make_bind(mount, open_source(mount, spec));
  tree.set_propagation(MS_REC | (spec.root.propagation == MS_PRIVATE ? MS_PRIVATE : MS_SLAVE));
  return tree;
}

MountTree make_filesystem(const spec::Mount& mount, MountOptions options) {
  if (!mount.source.empty()) {
    options.parameters.push_back("source=" + mount.source);
  }
  // A disk is written to even through a read-only mount, if only to replay its journal.
  if (options.read_only() && mount.type != "tmpfs") {
    options.parameters.emplace_back("ro");
  }
  const std::uint64_t attributes = (options.top.set & ~options.tree.clear) | options.tree.set;
  return MountTree::create(mount.type, options.parameters,
                           attributes & ~std::uint64_t{MOUNT_ATTR_RDONLY});
}

/// Only the owner of a network, IPC or pid namespace may mount the filesystem that shows it.
std::optional<MountTree> make_for_foreign_namespace(const spec::Mount& mount) {
  try {
    return make_filesystem(mount, parse_mount_options(mount));
  } catch (const Error& error) {
    if (error.error_number() != EPERM) {
      throw;
    }
  }
  return std::nullopt;
}

/// As in other runtimes, a tmpfs takes the mode of the directory that it covers, unless it has one.
MountTree make_tmpfs(const spec::Mount& mount, const Root& root) {
  MountOptions options = parse_mount_options(mount);
  const Fd covered = root.try_open(mount.destination, O_PATH | O_DIRECTORY);
  if (covered) {
    options.parameters.insert(options.parameters.begin(),
                              fmt::format("mode={:o}", status_of(covered).st_mode & ALLPERMS));
  }
  MountTree tree = make_filesystem(mount, options);
  if (covered && options.copies_up) {
    // A link in the image could lead into /proc or /sys, which are not masked yet.
    if (filesystem_of(covered) == PROC_SUPER_MAGIC || filesystem_of(covered) == SYSFS_MAGIC) {
      fail(ErrorCode::invalid_argument, "the kernel's files cannot be copied up");
    }
    copy::copy_entries(covered, tree.fd(),
                       {.types = copy::Options::Types::all,
                        .owners = copy::Options::Owners::mapped,
                        .keeps_set_id = true});
  }
  return tree;
}

}  // namespace

std::string describe(const spec::Mount& mount) {
  return fmt::format("mounting {} on {}",
                     mount.type == "bind" ? quote(mount.source) : printable(mount.type),
                     quote(mount.destination));
}

Fd try_open_plain_source(const spec::Mount& mount, const spec::Spec& spec) {
  const MountOptions options = parse_mount_options(mount);
  const bool is_plain = mount.type == "bind" && !options.remounts &&
                        options.id_mapped == MountScope::none && !has_source_in_root(mount, spec);
  return is_plain ? open_source(mount, spec) : Fd();
}

MountTree make_bind(const spec::Mount& mount, BorrowedFd source,
                    const EarlyNamespaces& namespaces) {
  const MountOptions options = parse_mount_options(mount);
  MountTree tree = MountTree::clone(source, "", options.bound);
  if (options.id_mapped != MountScope::none) {
    map_owners(tree, mount, options.id_mapped, namespaces);
  }
  tree.change(options.top, MountScope::top);
  tree.change(options.tree, MountScope::tree);
  return tree;
}

std::optional<MountTree> make_on_host(const spec::Mount& mount, const spec::Spec& spec,
                                      const EarlyNamespaces& namespaces) {
  const MountOptions options = parse_mount_options(mount);
  if (options.remounts) {
    return std::nullopt;
  }
  if (mount.type == "bind") {
    if (options.id_mapped == MountScope::none && has_source_in_root(mount, spec)) {
      return std::nullopt;
    }
    return make_bind(mount, open_source(mount, spec), namespaces);
  }
  if (options.id_mapped != MountScope::none) {
    MountTree tree = make_filesystem(mount, options);
    map_owners(tree, mount, MountScope::top, namespaces);
    return tree;
  }
  // Devices work only on a filesystem that the host's root made.
  if (spec.creates_devices_on_host && mount.destination == "/dev") {
    MountTree dev = make_filesystem(mount, options);
    populate_dev(dev.fd(), spec.devices, namespaces.base);
    return dev;
  }
  if ((mount.type == "sysfs" && !spec.namespaces.creates(CLONE_NEWNET)) ||
      (mount.type == "mqueue" && !spec.namespaces.creates(CLONE_NEWIPC)) ||
      (mount.type == "proc" && !spec.namespaces.has(CLONE_NEWPID))) {
    return make_for_foreign_namespace(mount);
  }
  return std::nullopt;
}

MountTree make_inside(const spec::Mount& mount, const spec::Spec& spec, const Root& root) {
  if (mount.type == "bind") {
    return spec.root.mount_point.empty() ? make_bind(mount, open_source(mount, spec))
                                         : make_bind_in_callers_namespace(mount, spec);
  }
  return mount.type == "tmpfs" ? make_tmpfs(mount, root)
                               : make_filesystem(mount, parse_mount_options(mount));
}

void remount(const spec::Mount& mount, const Root& root) {
  const MountOptions options = parse_mount_options(mount);
  const MountTree tree(root.open(mount.destination, O_PATH));
  if (mount.type != "bind" && !options.parameters.empty()) {
    tree.reconfigure(options.parameters);
  }
  tree.change(options.top, MountScope::top);
  tree.change(options.tree, MountScope::tree);
}

bool is_top_of(const Root& root, BorrowedFd place) {
  return status_of(place).st_ino == status_of(root.fd()).st_ino &&
         mount_id_of(place) == mount_id_of(root.fd());
}

/// The image chooses where a destination leads, and must not get to cover its root or /proc.
Fd open_mount_point(const Root& root, const spec::Mount& mount, bool is_directory) {
  const std::string& destination = mount.destination;
  if (destination == "/proc" || destination == "/sys" || destination == "/dev") {
    const auto status = try_status_of(root.fd(), destination.substr(1));
    if (status && !S_ISDIR(status->st_mode)) {
      fail(ErrorCode::invalid_argument, "in the image it is not a directory");
    }
  }
  Fd target = !is_directory && parse_mount_options(mount).covers_link
                  ? root.try_open(destination, O_PATH | O_NOFOLLOW)
                  : Fd();
  if (!target) {
    target = is_directory ? root.ensure_directory(destination) : root.ensure_file(destination);
  }

  if (is_guarded_in_proc(root, mount, target) || (destination != "/" && is_top_of(root, target))) {
    fail(ErrorCode::invalid_argument, "it leads to / or into /proc, which cannot be covered");
  }
  if (S_ISDIR(status_of(target).st_mode) != is_directory) {
    fail(ErrorCode::invalid_argument, "a file cannot cover a directory");
  }
  return target;
}

}  // namespace hutch::container
