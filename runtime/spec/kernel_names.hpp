#pragma once

#include <sched.h>
#include <sys/resource.h>

#include <array>
#include <string_view>
#include <utility>

// The kernel's names that both a bundle's config and a sandbox's settings use.
namespace hutch::spec {

inline constexpr auto resource_limit_names = std::to_array<std::pair<std::string_view, int>>({
    {"RLIMIT_AS", RLIMIT_AS},
    {"RLIMIT_CORE", RLIMIT_CORE},
    {"RLIMIT_CPU", RLIMIT_CPU},
    {"RLIMIT_DATA", RLIMIT_DATA},
    {"RLIMIT_FSIZE", RLIMIT_FSIZE},
    {"RLIMIT_LOCKS", RLIMIT_LOCKS},
    {"RLIMIT_MEMLOCK", RLIMIT_MEMLOCK},
    {"RLIMIT_MSGQUEUE", RLIMIT_MSGQUEUE},
    {"RLIMIT_NICE", RLIMIT_NICE},
    {"RLIMIT_NOFILE", RLIMIT_NOFILE},
    {"RLIMIT_NPROC", RLIMIT_NPROC},
    {"RLIMIT_RSS", RLIMIT_RSS},
    {"RLIMIT_RTPRIO", RLIMIT_RTPRIO},
    {"RLIMIT_RTTIME", RLIMIT_RTTIME},
    {"RLIMIT_SIGPENDING", RLIMIT_SIGPENDING},
    {"RLIMIT_STACK", RLIMIT_STACK},
});

/// Returns the CLONE_NEW flag of the namespace that a path below /proc/sys belongs to, or 0 if it
/// affects the whole host.
constexpr int namespace_of_sysctl(std::string_view path) {
  constexpr auto prefixes = std::to_array<std::pair<std::string_view, int>>({
      {"fs/mqueue/", CLONE_NEWIPC},
      {"kernel/domainname", CLONE_NEWUTS},
      {"kernel/msg", CLONE_NEWIPC},
      {"kernel/sem", CLONE_NEWIPC},
      {"kernel/shm", CLONE_NEWIPC},
      {"net/", CLONE_NEWNET},
      {"user/", CLONE_NEWUSER},
  });
  for (const auto& [prefix, kind] : prefixes) {
    if (path.starts_with(prefix)) {
      return kind;
    }
  }
  return 0;
}

}  // namespace hutch::spec
