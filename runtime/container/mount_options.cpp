#include "runtime/container/mount_options.hpp"

#include <sys/mount.h>

#include <algorithm>
#include <array>
#include <string_view>

namespace hutch::container {
namespace {

struct Flag {
  std::string_view on;
  std::string_view off;
  std::uint64_t attribute;
};

constexpr std::array flags = {
    Flag{"ro", "rw", MOUNT_ATTR_RDONLY},          Flag{"nosuid", "suid", MOUNT_ATTR_NOSUID},
    Flag{"nodev", "dev", MOUNT_ATTR_NODEV},       Flag{"noexec", "exec", MOUNT_ATTR_NOEXEC},
    Flag{"noatime", "atime", MOUNT_ATTR_NOATIME},
};

}  // namespace

MountOptions parse_mount_options(std::span<const std::string> options) {
  MountOptions parsed;
  for (const std::string& option : options) {
    const auto* flag = std::ranges::find_if(
        flags, [&](const Flag& known) { return option == known.on || option == known.off; });
    if (flag != flags.end()) {
      parsed.attributes &= ~flag->attribute;
      parsed.attributes |= option == flag->on ? flag->attribute : 0;
    } else if (option == "idmap") {
      parsed.id_mapped = true;
    } else {
      parsed.parameters.push_back(option);
    }
  }
  return parsed;
}

}  // namespace hutch::container
