#include "runtime/sandbox/plan/devices.hpp"

#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/privilege.hpp"
#include "runtime/container/dev.hpp"
#include "runtime/container/mount_tree.hpp"

namespace hutch::sandbox {
namespace {

std::optional<spec::Device> describe(const struct stat& status, std::string path) {
  if (!S_ISCHR(status.st_mode) && !S_ISBLK(status.st_mode)) {
    return std::nullopt;
  }
  const gid_t gid = status.st_gid <= UINT16_MAX ? status.st_gid : 0;
  return spec::Device{
      std::move(path),       S_ISBLK(status.st_mode) ? 'b' : 'c', major(status.st_rdev),
      minor(status.st_rdev), status.st_mode & ACCESSPERMS,        gid};
}

void add_host_devices(const std::string& directory, std::vector<spec::Device>& devices) {
  // The sandbox has its own of each, and a getty in it must not take the host's console.
  constexpr std::array own = {"/dev/pts", "/dev/shm", "/dev/mqueue", "/dev/ptmx", "/dev/console"};
  for (const std::string& name : list_directory(open_directory(current_directory, directory))) {
    const std::string path = fmt::format("{}/{}", directory, name);
    const auto status = try_status_of(current_directory, path);
    if (!status || std::ranges::count(own, path) > 0) {
      continue;
    }
    if (S_ISDIR(status->st_mode) && ::access(path.c_str(), R_OK | X_OK) == 0) {
      add_host_devices(path, devices);
    } else if (auto device = describe(*status, path)) {
      devices.push_back(std::move(*device));
    }
  }
}

}  // namespace

void add_devices(const Settings& settings, spec::Spec& spec) {
  spec.devices = container::default_devices();
  std::vector<spec::DeviceRule> allowed = container::default_device_rules();
  if (settings.isolation.privileged) {
    add_host_devices("/dev", spec.devices);
  }
  for (const DeviceGrant& grant : settings.devices) {
    const auto device =
        describe(status_of(container::open_recorded_path(grant.host_path)), grant.guest_path);
    if (!device) {
      fail(ErrorCode::invalid_argument, "{} is not a device; mount it with -v",
           quote(grant.host_path));
    }
    if (!is_host_root() && (grant.access.find('r') == std::string::npos ||
                            grant.access.find('w') == std::string::npos)) {
      fail(ErrorCode::unsupported, "only root can restrict access to {}; grant it rw",
           quote(grant.host_path));
    }
    spec.devices.emplace_back(*device).host_path = grant.host_path;
    allowed.push_back({device->type, device->major, device->minor, grant.access});
  }
  if (!settings.isolation.privileged) {
    spec.allowed_devices = std::move(allowed);
  }
}

}  // namespace hutch::sandbox
