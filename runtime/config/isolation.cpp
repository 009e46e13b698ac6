#include "runtime/config/isolation.hpp"

#include <linux/capability.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/kernel.hpp"
#include "base/privilege.hpp"
#include "base/saved_text.hpp"
#include "base/text.hpp"
#include "images/platform.hpp"
#include "runtime/security/capabilities.hpp"
#include "runtime/security/seccomp_profile.hpp"

namespace hutch::sandbox {
namespace {

using security::Capabilities;

std::string why_no_user_namespace(const SandboxConfig& config) {
  if (!config.userns.empty() && config.userns != "host" && config.userns != "keep-id") {
    fail(ErrorCode::invalid_argument, "userns can only be 'host' or 'keep-id', not {}",
         quote(config.userns));
  }
  if (config.privileged) {
    return "privileged";
  }
  if (config.userns == "host") {
    return "--userns host";
  }
  return is_host_root() && running_kernel() < KernelVersion{5, 19}
             ? "id-mapped layers need Linux 5.19"
             : "";
}

std::string choose_kept_user(const SandboxConfig& config) {
  if (config.userns != "keep-id") {
    return {};
  }
  const uid_t uid = ::geteuid();
  if (config.privileged && uid != 0) {
    fail(ErrorCode::invalid_argument,
         "--userns keep-id needs a user namespace, and --privileged has none; use --cap-add");
  }
  return fmt::format("{}:{}", uid, ::getegid());
}

/// Only the user's choice of a platform counts, since an image must not widen what it can reach.
bool is_32_bit_platform(const std::string& platform) {
  return security::host_is_x86 && !platform.empty() &&
         images::Platform::parse(platform).architecture == "386";
}

Capabilities choose_capabilities(const SandboxConfig& config, bool has_user_namespace,
                                 bool on_host_network) {
  // A user namespace has every capability, even those that this process lacks on the host.
  const Capabilities all = has_user_namespace || ::geteuid() != 0
                               ? security::all_capabilities()
                               : security::obtainable_capabilities();
  const Capabilities withheld = on_host_network ? security::capability(CAP_NET_RAW) : 0;
  const Capabilities base =
      config.privileged ? all : security::default_capabilities() & ~withheld & all;
  const Capabilities chosen =
      security::adjust_capabilities(base, all, config.cap_add, config.cap_drop);
  if ((chosen & ~all) != 0) {
    fail(ErrorCode::unsupported, "Hutch itself lacks {}, and so cannot grant it",
         join(security::capability_names(chosen & ~all), ", "));
  }
  return chosen;
}

void apply_security_option(std::string_view option, Isolation& isolation) {
  // Docker takes a colon too.
  const std::size_t separator = option.find_first_of("=:");
  const std::string_view key = option.substr(0, separator);
  const std::string value(separator == std::string_view::npos ? "true"
                                                              : option.substr(separator + 1));
  if (key == "no-new-privileges" && (value == "true" || value == "false")) {
    isolation.no_new_privileges = value == "true";
  } else if (key == "allow-32bit" && (value == "true" || value == "false")) {
    isolation.allows_32_bit = value == "true";
    if (isolation.allows_32_bit && !security::host_is_x86) {
      fail(ErrorCode::unsupported, "it needs an x86-64 host; use seccomp=unconfined");
    }
  } else if (key == "seccomp" && is_seccomp_name(value)) {
    isolation.seccomp = value;
  } else if (key == "seccomp") {
    isolation.seccomp = decode_saved_text(read_file(current_directory, value));
    security::check_seccomp_profile(isolation.seccomp, isolation.capabilities);
  } else if ((key == "label" && value == "disable") ||
             (key == "apparmor" && value == "unconfined")) {
    // A sandbox gets no SELinux label or AppArmor profile anyway.
  } else {
    fail(ErrorCode::invalid_argument,
         "expected seccomp=FILE|builtin|browser|unconfined, no-new-privileges=true|false or "
         "allow-32bit=true|false");
  }
}

}  // namespace

Isolation choose_isolation(const SandboxConfig& config, bool on_host_network) {
  Isolation isolation{.privileged = config.privileged,
                      .why_no_user_namespace = why_no_user_namespace(config),
                      .no_new_privileges = !config.privileged,
                      .seccomp = std::string(config.privileged ? no_seccomp : ""),
                      .allows_32_bit = is_32_bit_platform(config.platform),
                      .kept_user = choose_kept_user(config)};
  isolation.capabilities =
      choose_capabilities(config, isolation.why_no_user_namespace.empty(), on_host_network);
  for (const std::string& option : config.security_opt) {
    in_context(fmt::format("the security option {}", quote(option)),
               [&] { apply_security_option(option, isolation); });
  }
  return isolation;
}

spec::Security security_of(const Isolation& isolation) {
  spec::Security result{isolation.capabilities, isolation.no_new_privileges};
  if (isolation.seccomp.empty() || isolation.seccomp == builtin_seccomp) {
    result.seccomp = security::default_seccomp_profile(isolation.capabilities);
    result.new_keyring = false;  // The profile blocks the keyring calls.
  } else if (isolation.seccomp == browser_seccomp) {
    result.seccomp = security::browser_seccomp_profile(isolation.capabilities);
    result.new_keyring = false;
  } else if (isolation.seccomp != no_seccomp) {
    result.seccomp = security::parse_seccomp_profile(isolation.seccomp, isolation.capabilities);
  }
  if (result.seccomp && isolation.allows_32_bit) {
    security::extend_to_32_bit_calls(*result.seccomp);
  }
  result.refuses_32_bit_programs =
      security::host_is_x86 && result.seccomp && !isolation.allows_32_bit;
  return result;
}

}  // namespace hutch::sandbox
