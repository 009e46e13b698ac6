#include <string>

#include "runtime/config/limits.hpp"
#include "runtime/config/namespaces.hpp"
#include "runtime/config/process.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace hutch::fuzz {
namespace {

/// Gives the text to each flag that has a syntax of its own.
void check_process_flags(std::string_view input) {
  const std::string text(input);
  accepts([&] {
    const spec::ResourceLimit limit =
        sandbox::choose_process_settings({.ulimits = {text}}).ulimits.at(0);
    require(limit.soft <= limit.hard && text.starts_with(sandbox::ulimit_name(limit.name) + "="),
            "a ulimit is the one that was named, and the kernel would take it");
  });
  accepts([&] {
    const std::string mode = sandbox::choose_namespaces({.ipc = text}).mode_of(CLONE_NEWIPC);
    require(mode.empty() || mode == text, "a mode is shown as it was given");
  });
  accepts([&] {
    (void)sandbox::choose_namespaces({.sysctls = {{text, "1"}}});
    const std::string path = sandbox::sysctl_path(text);
    require(path.find("..") == std::string::npos && !path.starts_with('/'),
            "a sysctl stays in its directory");
  });
  accepts([&] {
    const std::string list = sandbox::choose_limits({.cpuset_cpus = text}).cpuset_cpus;
    require(list.find_first_not_of("0123456789,-") == std::string::npos,
            "a cpuset is only numbers");
  });
  accepts([&] {
    for (const auto& [device, rate] :
         sandbox::choose_limits({.device_read_bps = {text}}).read_bps) {
      require(rate > 0 && text.starts_with(device + ":"), "a throttle is for the named device");
    }
  });
}

}  // namespace
}  // namespace hutch::fuzz

HUTCH_FUZZ(hutch::fuzz::check_process_flags)
