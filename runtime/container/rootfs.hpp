#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "base/root.hpp"
#include "runtime/cgroup/paths.hpp"
#include "runtime/container/mount_tree.hpp"
#include "runtime/container/namespaces.hpp"
#include "runtime/spec/spec.hpp"

namespace hutch::container {

/// Replaces a mount of type "cgroup" with binds of the container's own cgroups.
std::vector<spec::Mount> expand_cgroup_mounts(const std::vector<spec::Mount>& mounts,
                                              const cgroup::Paths& cgroups);

/// A container's view of the files, built in two steps with different privileges.
class Rootfs {
 public:
  /// Runs as the host's root, and creates the mounts that need its privileges. Moves the caller to
  /// a mount namespace whose changes reach no other, unless the root has a `mount_point`. `spec`
  /// must outlive this.
  Rootfs(const spec::Spec& spec, const EarlyNamespaces& namespaces);

  /// Returns the filesystems of the overlays that sync when they are destroyed.
  std::vector<Fd> take_overlays() { return std::move(overlays_); }

  /// Runs as the container's root, in its namespaces. Creates the other mounts, attaches them all,
  /// and pivots into the result. `once_mounted` runs before the pivot.
  void enter(const std::function<void()>& once_mounted = {});
  /// Makes read-only what had to stay writable while directories were being created.
  void seal() const;

 private:
  /// What the constructor has prepared for one of the spec's mounts. `enter` makes the others.
  struct Slot {
    std::optional<MountTree> tree;
    /// The source of a bind that is left to `enter`.
    Fd source;
    /// `park_restricted_mounts` has taken the tree.
    bool parked = false;
  };

  [[nodiscard]] Slot prepare(const spec::Mount& mount, const EarlyNamespaces& namespaces) const;
  void park_restricted_mounts();
  void attach_root();
  [[nodiscard]] MountTree renew(const MountTree& tree, const std::string& name) const;
  void attach(std::size_t index, Root& root);

  const spec::Spec& spec_;
  std::vector<Slot> slots_;
  std::optional<MountTree> root_;
  std::vector<Fd> overlays_;
  /// A tmpfs under the root, on which `renew` leaves the originals.
  std::optional<Root> originals_;
};

}  // namespace hutch::container
