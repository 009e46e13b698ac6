#include "runtime/container/rootfs.hpp"

#include <linux/capability.h>
#include <sys/mount.h>
#include <unistd.h>

#include <algorithm>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "runtime/container/dev.hpp"
#include "runtime/container/kernel_paths.hpp"
#include "runtime/container/mount_options.hpp"
#include "runtime/container/mounts.hpp"
#include "runtime/container/overlay.hpp"
#include "runtime/security/capabilities.hpp"

namespace hutch::container {
namespace {

constexpr const char* parked_root = "root";

bool has_mount(const spec::Spec& spec, std::string_view type, std::string_view destination) {
  return std::ranges::any_of(spec.mounts, [&](const spec::Mount& mount) {
    return mount.type == type && mount.destination == destination;
  });
}

void attach_in(const Root& places, const std::string& name, const MountTree& tree) {
  tree.attach(tree.is_directory() ? places.ensure_directory(name) : places.ensure_file(name));
}

/// Creates each directory if need be, and binds it onto itself.
void pin_paths(const Root& root, std::span<const std::string> paths) {
  for (const std::string& path : paths) {
    in_context(quote(path), [&] {
      const Fd target = root.ensure_directory(path);
      if (!S_ISDIR(status_of(root.open(path, O_PATH | O_NOFOLLOW)).st_mode)) {
        fail(ErrorCode::invalid_argument, "in the image it is a link, and not a directory");
      }
      MountTree::clone(target).attach(target);
    });
  }
}

}  // namespace

std::vector<spec::Mount> expand_cgroup_mounts(const std::vector<spec::Mount>& mounts,
                                              const cgroup::Paths& cgroups) {
  std::vector<spec::Mount> expanded;
  for (const spec::Mount& mount : mounts) {
    const auto bind = [&](const std::string& name, const std::string& source) {
      if (!source.empty()) {
        expanded.push_back({mount.destination + name, "bind", source, mount.options});
      }
    };
    if (mount.type != "cgroup") {
      expanded.push_back(mount);
    } else if (!cgroups.unified.empty() && cgroups.legacy().empty()) {
      bind("", cgroups.unified);
    } else {
      expanded.push_back({mount.destination, "tmpfs", "", mount.options});
      expanded.back().options.emplace_back("mode=755");
      bind("/memory", cgroups.memory);
      bind("/cpu", cgroups.cpu);
      bind("/pids", cgroups.pids);
      bind("/unified", cgroups.unified);
      for (const auto& other : cgroups.others) {
        bind("/" + other.first, other.second);
      }
    }
  }
  return expanded;
}

Rootfs::Rootfs(const spec::Spec& spec, const EarlyNamespaces& namespaces) : spec_(spec) {
  const unsigned long propagation = spec.root.propagation;
  // Even without a namespace to keep, binds are made in one, so that they are not the host's peers.
  const Fd shared_namespace = spec.root.mount_point.empty()
                                  ? Fd()
                                  : open_file(current_directory, "/proc/self/ns/mnt", O_RDONLY);
  check(::unshare(CLONE_NEWNS), "create a mount namespace");
  // A bind that is made before this stays a peer of the host's mount.
  if (propagation != MS_SHARED) {
    isolate_mounts(propagation == MS_PRIVATE ? MS_PRIVATE : MS_SLAVE);
  }
  for (const spec::Mount& mount : spec.mounts) {
    slots_.push_back(in_context(describe(mount), [&] { return prepare(mount, namespaces); }));
    if (const auto& tree = slots_.back().tree;
        tree && spec.overlay_sources.contains(mount.source)) {
      overlays_.push_back(tree->open_filesystem());
    }
  }
  HUTCH_DEBUG("prepared the mounts that come from the host");
  if (propagation == MS_SHARED) {
    isolate_mounts(MS_SLAVE);
  }
  // The root comes last, because mounting an overlay covers directories that a bind may come from.
  root_ = spec.root.overlay ? mount_overlay(*spec.root.overlay, spec.root.path, namespaces)
                            : MountTree::clone(current_directory, spec.root.path);
  if (spec.root.overlay && !spec.root.overlay->is_volatile) {
    overlays_.push_back(root_->open_filesystem());
  }
  if (namespaces.user && spec.namespaces.creates(CLONE_NEWNS) &&
      (spec.security.capabilities & security::capability(CAP_SYS_ADMIN)) != 0) {
    park_restricted_mounts();
  }
  if (shared_namespace) {
    check(::setns(shared_namespace.get(), CLONE_NEWNS), "return to the caller's mount namespace");
  }
}

Rootfs::Slot Rootfs::prepare(const spec::Mount& mount, const EarlyNamespaces& namespaces) const {
  if (namespaces.shm && mount.destination == "/dev/shm") {
    return {.tree = MountTree(duplicate(namespaces.shm))};
  }
  // If `enter` runs in this mount namespace, it can make a bind in its turn, which saves a `renew`.
  // With MS_SHARED that is too late, since the source is then no longer a peer of the host's mount.
  if (spec_.lists_mounts_in_order && !namespaces.user && spec_.namespaces.creates(CLONE_NEWNS) &&
      spec_.root.propagation != MS_SHARED) {
    if (Fd source = try_open_plain_source(mount, spec_)) {
      return {.source = std::move(source)};
    }
  }
  return {.tree = make_on_host(mount, spec_, namespaces)};
}

/// A container with CAP_SYS_ADMIN could clear a mount's flags, unless they are locked. The kernel
/// locks them only on mounts that a user namespace inherits. So these are attached for now to a
/// tmpfs that is our working directory, where `enter` finds the container's locked copies.
void Rootfs::park_restricted_mounts() {
  const MountTree parking = MountTree::create("tmpfs", {}, 0);
  parking.attach(open_file(current_directory, spec_.root.path, O_PATH));
  check(::fchdir(parking.fd().get()), "enter a tmpfs");
  const Root places(duplicate(parking.fd()));
  const auto park = [&](std::optional<MountTree>& held, const std::string& name) {
    attach_in(places, name, std::exchange(held, std::nullopt).value());
  };
  for (std::size_t index = 0; index < slots_.size(); ++index) {
    if (Slot& slot = slots_[index]; slot.tree && spec_.mounts[index].type == "bind") {
      park(slot.tree, std::to_string(index));
      slot.parked = true;
    }
  }
  park(root_, parked_root);
}

void Rootfs::attach_root() {
  if (!root_) {
    root_ = MountTree::clone(current_directory, parked_root);
  }
  // Hooks look for the root at its own path. If the container's root user cannot reach that path,
  // any other directory will do, and "/" is always in reach.
  std::string path = spec_.root.mount_point;
  if (path.empty()) {
    path = ::access(spec_.root.path.c_str(), F_OK) == 0 ? spec_.root.path : "/";
  }
  const Fd place = open_file(current_directory, path, O_PATH);
  if (spec_.lists_mounts_in_order || !spec_.root.mount_point.empty()) {
    const MountTree base = MountTree::create("tmpfs", {}, 0);
    base.attach(place);
    // An unbindable tmpfs keeps the root out of a recursive bind of a directory above it. In the
    // caller's namespace, a private one keeps our mounts from spreading to the caller's peers.
    base.set_propagation(spec_.root.mount_point.empty() ? MS_UNBINDABLE : MS_PRIVATE);
    originals_.emplace(duplicate(base.fd()));
  }
  root_->attach(place);
}

/// Since Linux 6.8, mounts are listed in the order of their creation, so one that was made on the
/// host is replaced by a copy. Before 6.15, only an attached mount can be copied.
MountTree Rootfs::renew(const MountTree& tree, const std::string& name) const {
  attach_in(*originals_, name, tree);
  MountTree copy = MountTree::clone(tree.fd());
  // Otherwise the mounts below its peers would be unmounted with it.
  tree.set_propagation(MS_PRIVATE | MS_REC);
  return copy;
}

void Rootfs::attach(std::size_t index, Root& root) {
  const spec::Mount& mount = spec_.mounts[index];
  const MountOptions options = parse_mount_options(mount);
  if (options.remounts) {
    return remount(mount, root);
  }
  std::optional<MountTree>& tree = slots_[index].tree;
  if (const Fd source = std::move(slots_[index].source)) {
    tree = make_bind(mount, source);
  } else if (slots_[index].parked) {
    tree = MountTree::clone(current_directory, std::to_string(index));
  } else if (!tree) {
    tree = make_inside(mount, spec_, root);
  } else if (originals_) {
    tree = renew(*tree, std::to_string(index));
  }
  const Fd place = open_mount_point(root, mount, tree->is_directory());
  if (mount.destination == "/") {
    // The covered root is unmounted with the host's, and must not take its peers' mounts along.
    root_->set_propagation(MS_PRIVATE | MS_REC);
    root_.emplace(duplicate(tree->fd()));
    root = Root(duplicate(tree->fd()));
  }
  tree->attach(place);
  for (const unsigned long propagation : options.propagation) {
    tree->set_propagation(propagation);
  }
}

void Rootfs::enter(const std::function<void()>& once_mounted) {
  const Root host = Root::at("/");
  const Fd null_device = try_open_null_device(host, O_PATH);
  if (!null_device) {
    fail(ErrorCode::failed, "the host's /dev/null is not the null device; create it anew");
  }
  attach_root();
  Root root(duplicate(root_->fd()));
  pin_paths(root, spec_.pinned_paths);
  for (std::size_t index = 0; index < slots_.size(); ++index) {
    const spec::Mount& mount = spec_.mounts[index];
    in_context(describe(mount), [&] { attach(index, root); });
  }
  originals_.reset();
  HUTCH_DEBUG("attached {} mounts", slots_.size());
  if (!spec_.creates_devices_on_host) {
    create_devices(root, spec_.devices, !has_mount(spec_, "bind", "/dev"));
  }
  if (once_mounted) {
    once_mounted();
  }
  // Any /proc shows the settings of our namespaces, but the host's may be read-only.
  write_sysctls(has_mount(spec_, "proc", "/proc") ? root : host, spec_.sysctls);
  protect_paths(root, spec_.read_only_paths);
  mask_paths(root, spec_.masked_paths, null_device);
  spec_.root.mount_point.empty() ? pivot_to(*root_) : change_root(root_->fd());
  HUTCH_DEBUG("masked the kernel's files and pivoted to the new root");
}

void Rootfs::seal() const {
  for (std::size_t index = 0; index < slots_.size(); ++index) {
    const spec::Mount& mount = spec_.mounts[index];
    const std::optional<MountTree>& tree = slots_[index].tree;
    if (tree && mount.type != "bind" && parse_mount_options(mount).read_only()) {
      in_context(describe(mount), [&] { tree->make_read_only(); });
    }
  }
  if (spec_.root.read_only) {
    root_->make_read_only();
  }
  if (spec_.root.propagation != 0) {
    root_->set_propagation(spec_.root.propagation);
  }
}

}  // namespace hutch::container
