#pragma once

#include <string>
#include <utility>

#include "hutch/config.hpp"
#include "runtime/spec/spec.hpp"

namespace hutch::sandbox {

// The seccomp profiles that have names.
inline constexpr std::string_view builtin_seccomp = "builtin";
inline constexpr std::string_view browser_seccomp = "browser";
inline constexpr std::string_view no_seccomp = "unconfined";

constexpr bool is_seccomp_name(std::string_view text) {
  return text == builtin_seccomp || text == browser_seccomp || text == no_seccomp;
}

/// The settings that isolate a sandbox from the host.
struct Isolation {
  bool privileged = false;
  /// Why the sandbox's root is the host's. Empty if it has a user namespace.
  std::string why_no_user_namespace;
  spec::Capabilities capabilities = 0;
  bool no_new_privileges = true;
  /// A profile's name, or the text of the user's own. If it is empty, the builtin profile applies,
  /// unless a trusted image asks for another.
  std::string seccomp;
  /// The profile applies to the calls of 32-bit x86 programs too, which otherwise all fail.
  bool allows_32_bit = false;
  /// With `--userns keep-id`, the UID:GID of whoever created the sandbox.
  std::string kept_user;

  /// The part that hutch/settings.def compares for `userns`.
  [[nodiscard]] std::pair<bool, bool> user_namespace() const {
    return {why_no_user_namespace.empty(), kept_user.empty()};
  }
};

Isolation choose_isolation(const SandboxConfig& config, bool on_host_network);

spec::Security security_of(const Isolation& isolation);

}  // namespace hutch::sandbox
