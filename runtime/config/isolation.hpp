#pragma once

#include <string>

#include "hutch/config.hpp"
#include "runtime/spec/spec.hpp"

namespace hutch::sandbox {

// The seccomp profiles that have names.
inline constexpr std::string_view builtin_seccomp = "builtin";
inline constexpr std::string_view browser_seccomp = "browser";
inline constexpr std::string_view no_seccomp = "unconfined";

/// How far a sandbox is kept from the host.
struct Isolation {
  bool privileged = false;
  /// Why the sandbox's root is the host's. Empty if it has a user namespace.
  std::string why_no_user_namespace;
  spec::Capabilities capabilities = 0;
  bool no_new_privileges = true;
  /// A name, or the text of the user's own profile. Empty is the builtin one, but yields to a
  /// trusted image.
  std::string seccomp;
};

Isolation choose_isolation(const SandboxConfig& config, bool on_host_network);

spec::Security security_of(const Isolation& isolation);

}  // namespace hutch::sandbox
