#include <algorithm>

#include "base/text.hpp"
#include "runtime/cgroup/tuning.hpp"
#include "runtime/container/mount_options.hpp"
#include "runtime/oci/config/config.hpp"
#include "runtime/security/seccomp_filter.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace hutch::fuzz {
namespace {

bool stays_below(const std::string& path) {
  return std::ranges::count(split(path, '/'), "..") == 0 && path.find('\0') == std::string::npos;
}

/// Whatever the parser accepts, the decisions after it must cope with.
void check_accepted(const oci::Config& config) {
  const spec::Spec& spec = config.spec;
  for (const spec::Mount& mount : spec.mounts) {
    require(mount.destination.starts_with('/') && stays_below(mount.destination),
            "a destination is clean");
    container::parse_mount_options(mount);
  }
  for (const auto& sysctl : spec.sysctls) {
    require(stays_below(sysctl.first), "a sysctl is below /proc/sys");
  }
  require(stays_below(config.cgroups_path), "a cgroup is below its parent");
  for (const cgroup::Paths& paths :
       {cgroup::Paths{"/v2"}, cgroup::Paths{"/v2", "/m", "/c", "/p"}}) {
    accepts([&] {
      for (const cgroup::Setting& setting : cgroup::plan_settings(config.resources.tuning, paths)) {
        require(setting.file.find('/') == std::string::npos, "a setting is the cgroup's own");
      }
    });
  }
  if (spec.security.seccomp) {
    accepts([&] { security::compile_filter(*spec.security.seccomp); });
  }
}

void check_config(std::string_view text) {
  try {
    check_accepted(oci::parse_config(text, "/bundle"));
  } catch (const Error& error) {
    const std::string& message = error.message();
    constexpr std::array starts = {"it is not JSON", "the document", "annotations", "domainname",
                                   "hooks",          "hostname",     "linux",       "mounts",
                                   "ociVersion",     "process",      "root"};
    require(
        std::ranges::any_of(starts, [&](const char* start) { return message.starts_with(start); }),
        "an error begins with the path at fault");
    require(printable(message) == message, "an error is safe to print");
  }
}

}  // namespace
}  // namespace hutch::fuzz

HUTCH_FUZZ(hutch::fuzz::check_config)
