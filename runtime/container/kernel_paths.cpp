#include "runtime/container/kernel_paths.hpp"

#include <sys/mount.h>

#include <array>
#include <optional>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "runtime/container/mounts.hpp"

namespace hutch::container {

std::vector<std::string> default_masked_paths() {
  return {"/proc/acpi",          "/proc/asound",      "/proc/interrupts",
          "/proc/kallsyms",      "/proc/kcore",       "/proc/keys",
          "/proc/latency_stats", "/proc/sched_debug", "/proc/scsi",
          "/proc/timer_list",    "/proc/timer_stats", "/sys/devices/virtual/powercap",
          "/sys/firmware"};
}

std::vector<std::string> default_read_only_paths() {
  return {"/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"};
}

void write_sysctls(const Root& root, const std::map<std::string, std::string>& sysctls) {
  for (const auto& sysctl : sysctls) {
    in_context(fmt::format("setting {}", quote(sysctl.first)),
               [&] { write_all(root.open("/proc/sys/" + sysctl.first, O_WRONLY), sysctl.second); });
  }
}

void protect_paths(const Root& root, std::span<const std::string> paths) {
  for (const std::string& path : paths) {
    if (const Fd target = root.try_open(path, O_PATH)) {
      in_context(quote(path), [&] {
        if (is_top_of(root, target)) {
          return MountTree(duplicate(target)).make_read_only();
        }
        const MountTree copy = MountTree::clone(target);
        copy.change({.set = MOUNT_ATTR_RDONLY}, MountScope::tree);
        copy.attach(target);
      });
    }
  }
}

void mask_paths(const Root& root, std::span<const std::string> paths, BorrowedFd null_device) {
  const std::array<std::string, 1> empty = {"mode=555"};
  // A bind of the first costs less than another filesystem.
  std::optional<MountTree> first_directory;
  for (const std::string& path : paths) {
    if (const Fd target = root.try_open(path, O_PATH)) {
      in_context(quote(path), [&] {
        if (is_top_of(root, target)) {
          fail(ErrorCode::invalid_argument, "it leads to /, which cannot be masked");
        }
        const bool is_directory = S_ISDIR(status_of(target).st_mode);
        MountTree cover = !is_directory ? MountTree::clone(null_device)
                          : first_directory
                              ? MountTree::clone(first_directory->fd(), "", MountScope::top)
                              : MountTree::create("tmpfs", empty, 0);
        // The null device is the host's own node, whose mode and times must stay out of reach.
        cover.make_read_only_and_private();
        cover.attach(target);
        if (is_directory && !first_directory) {
          first_directory = std::move(cover);
        }
      });
    }
  }
}

}  // namespace hutch::container
