#include "hutch/host.hpp"

#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/parallel.hpp"
#include "base/privilege.hpp"
#include "base/result.hpp"
#include "base/store_disk.hpp"
#include "base/text.hpp"
#include "images/platform.hpp"
#include "runtime/host/host.hpp"

namespace hutch {
namespace {

std::string name_of_operating_system() {
  const std::string release = try_read_file(current_directory, "/etc/os-release").value_or("");
  for (const std::string_view line : split(release, '\n')) {
    if (const Cut parts = cut(line, '='); parts.before == "PRETTY_NAME" && parts.after) {
      std::string name(*parts.after);
      std::erase(name, '"');
      return name;
    }
  }
  return "Linux";
}

std::vector<std::string> list_cgroup_controllers() {
  const std::string unified =
      try_read_file(current_directory, "/sys/fs/cgroup/cgroup.controllers").value_or("");
  const std::vector<std::string_view> offered = split(trim(unified), ' ');
  std::vector<std::string> found = {"cpu", "cpuset", "memory", "pids"};
  std::erase_if(found, [&](const std::string& name) {
    return std::ranges::count(offered, name) == 0 &&
           ::access(fmt::format("/sys/fs/cgroup/{}/tasks", name).c_str(), F_OK) != 0;
  });
  return found;
}

}  // namespace

Result<HostInfo> describe_host() {
  return guarded([] {
    utsname names{};
    check(::uname(&names), "read the kernel's version");
    struct sysinfo system {};
    check(::sysinfo(&system), "read the size of the memory");
    struct statfs cgroups {};
    const bool is_unified =
        ::statfs("/sys/fs/cgroup", &cgroups) == 0 && cgroups.f_type == CGROUP2_SUPER_MAGIC;
    return HostInfo{.version = HUTCH_VERSION,
                    .hostname = names.nodename,
                    .operating_system = name_of_operating_system(),
                    .kernel = names.release,
                    .machine = names.machine,
                    .platform = images::Platform::host().text(),
                    .cpus = static_cast<int>(usable_cpus()),
                    .memory = std::uint64_t{system.totalram} * system.mem_unit,
                    .cgroup_version = is_unified ? 2 : 1,
                    .rootless = !is_host_root(),
                    .cgroup_controllers = list_cgroup_controllers()};
  });
}

Result<HostReport> examine_host(const std::filesystem::path& root) {
  return guarded([&] { return host::run_doctor(root); });
}

Result<StoreLocation> locate_store(const std::filesystem::path& root) {
  return guarded([&] {
    const std::string path = StoreDirectory::choose_path(root);
    const auto store = StoreDirectory::try_open(path);
    // A reset that was killed may have left an empty disk.
    return StoreLocation{store ? store->path() : path, store || store_disk::is_mounted_at(path)};
  });
}

Result<void> reset_store(const std::filesystem::path& root) {
  return guarded([&] {
    const std::string path = StoreDirectory::choose_path(root);
    const auto store = StoreDirectory::try_open(path);
    if (store) {
      host::empty_store(*store);
    }
    if (store || store_disk::is_mounted_at(path)) {
      store_disk::remove(path);
      // It stays if it is a mount point or a link, or if its parent is not ours.
      ::rmdir(path.c_str());
    }
  });
}

}  // namespace hutch
