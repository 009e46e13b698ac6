#include "runtime/container/rootfs.hpp"

#include <linux/capability.h>
#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/root.hpp"
#include "base/text.hpp"
#include "runtime/container/dev.hpp"
#include "runtime/container/kernel_paths.hpp"
#include "runtime/container/mount_options.hpp"
#include "runtime/container/overlay.hpp"
#include "runtime/security/capabilities.hpp"

namespace hutch::container {
namespace {

std::string describe(const spec::Mount& mount) {
  return fmt::format("mounting {} on {}", mount.type == "bind" ? quote(mount.source) : mount.type,
                     quote(mount.destination));
}

bool is_read_only(const spec::Mount& mount) {
  return (parse_mount_options(mount.options).attributes & MOUNT_ATTR_RDONLY) != 0;
}

MountTree make_bind(const spec::Mount& mount, const EarlyNamespaces& namespaces) {
  const MountOptions options = parse_mount_options(mount.options);
  MountTree tree = MountTree::clone(open_recorded_path(mount.source));
  // Devices live on a filesystem that has no id-mapped mounts.
  const mode_t mode = status_of(tree.fd()).st_mode;
  if (options.id_mapped && namespaces.maps_files && !S_ISCHR(mode) && !S_ISBLK(mode)) {
    tree.map_ids(namespaces.user);
  }
  if (options.attributes != 0) {
    tree.restrict(options.attributes);
  }
  return tree;
}

/// It stays writable until the mounts below it have their mount points.
MountTree make_filesystem(const spec::Mount& mount) {
  const MountOptions options = parse_mount_options(mount.options);
  return MountTree::create(mount.type, options.parameters,
                           options.attributes & ~std::uint64_t{MOUNT_ATTR_RDONLY});
}

std::optional<MountTree> make_on_host(const spec::Mount& mount, const spec::Spec& spec,
                                      const EarlyNamespaces& namespaces) {
  if (mount.type == "bind") {
    return make_bind(mount, namespaces);
  }
  // Devices work only on a filesystem that the host's root made.
  if (mount.destination == "/dev") {
    MountTree dev = make_filesystem(mount);
    populate_dev(dev.fd(), spec.devices, namespaces.base);
    return dev;
  }
  // Only the owner of a network namespace may mount its sysfs.
  if (mount.type == "sysfs" && !spec.network_namespace) {
    return make_filesystem(mount);
  }
  return std::nullopt;
}

/// The image chooses where a destination leads, and must not get to cover its root or /proc.
Fd open_mount_point(const Root& root, const std::string& destination, bool is_directory) {
  if (destination == "/proc" || destination == "/sys" || destination == "/dev") {
    const auto status = try_status_of(root.fd(), destination.substr(1));
    if (status && !S_ISDIR(status->st_mode)) {
      fail(ErrorCode::invalid_argument, "in the image it is not a directory");
    }
  }
  Fd target = is_directory ? root.ensure_directory(destination) : root.ensure_file(destination);

  struct statfs filesystem {};
  check(::fstatfs(target.get(), &filesystem), "examine the mount point");
  const struct stat status = status_of(target);
  const struct stat top = status_of(root.fd());
  if (filesystem.f_type == PROC_SUPER_MAGIC ||
      (status.st_dev == top.st_dev && status.st_ino == top.st_ino)) {
    fail(ErrorCode::invalid_argument, "it leads to / or into /proc, which cannot be covered");
  }
  if (S_ISDIR(status.st_mode) != is_directory) {
    fail(ErrorCode::invalid_argument, "a file cannot cover a directory");
  }
  return target;
}

}  // namespace

std::vector<spec::Mount> expand_cgroup_mounts(const std::vector<spec::Mount>& mounts,
                                              const cgroup::Paths& cgroups) {
  std::vector<spec::Mount> expanded;
  for (const spec::Mount& mount : mounts) {
    const auto bind = [&](const char* name, const std::string& source) {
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
    }
  }
  return expanded;
}

Rootfs::Rootfs(const spec::Spec& spec, const EarlyNamespaces& namespaces) : spec_(spec) {
  enter_private_mount_namespace();
  for (const spec::Mount& mount : spec.mounts) {
    trees_.push_back(
        in_context(describe(mount), [&] { return make_on_host(mount, spec, namespaces); }));
  }
  // Last, since it covers directories that a bind may come from.
  root_ = mount_overlay(spec.root, namespaces);
  if (namespaces.user && (spec.security.capabilities & security::capability(CAP_SYS_ADMIN)) != 0) {
    park_read_only_binds();
  }
}

/// The kernel locks the flags of the mounts that a user namespace inherits, and only of those. So
/// these wait in the working directory, where `enter` finds the container's copies of them.
void Rootfs::park_read_only_binds() {
  const MountTree parking = MountTree::create("tmpfs", {}, 0);
  parking.attach(open_file(current_directory, spec_.root.directory, O_PATH));
  check(::fchdir(parking.fd().get()), "enter a tmpfs");
  const Root places(duplicate(parking.fd()));
  for (std::size_t index = 0; index < trees_.size(); ++index) {
    if (spec_.mounts[index].type == "bind" && is_read_only(spec_.mounts[index])) {
      const MountTree tree = std::exchange(trees_[index], std::nullopt).value();
      const std::string name = std::to_string(index);
      tree.attach(tree.is_directory() ? places.ensure_directory(name) : places.ensure_file(name));
    }
  }
}

void Rootfs::enter() {
  const Fd null_device = try_open_null_device(Root::at("/"), O_PATH);
  if (!null_device) {
    fail(ErrorCode::failed, "the host's /dev/null is not the null device; create it anew");
  }
  // Any directory would do, and this one can be reached without the host's privileges.
  root_->attach(open_file(current_directory, "/", O_PATH));
  const Root root(duplicate(root_->fd()));

  for (std::size_t index = 0; index < trees_.size(); ++index) {
    const spec::Mount& mount = spec_.mounts[index];
    std::optional<MountTree>& tree = trees_[index];
    in_context(describe(mount), [&] {
      if (!tree) {
        tree = mount.type == "bind" ? MountTree::clone(current_directory, std::to_string(index))
                                    : make_filesystem(mount);
      }
      tree->attach(open_mount_point(root, mount.destination, tree->is_directory()));
    });
  }
  write_sysctls(root, spec_.sysctls);
  protect_paths(root, spec_.read_only_paths);
  mask_paths(root, spec_.masked_paths, null_device);
  pivot_to(*root_);
}

void Rootfs::seal() const {
  for (std::size_t index = 0; index < trees_.size(); ++index) {
    const spec::Mount& mount = spec_.mounts[index];
    if (mount.type != "bind" && is_read_only(mount)) {
      in_context(describe(mount), [&] { trees_[index]->make_read_only(); });
    }
  }
  if (spec_.read_only_root) {
    root_->make_read_only();
  }
}

}  // namespace hutch::container
