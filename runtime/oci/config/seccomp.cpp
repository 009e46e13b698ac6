#include <algorithm>
#include <cerrno>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runtime/oci/config/sections.hpp"
#include "runtime/security/seccomp_filter.hpp"
#include "runtime/security/seccomp_profile.hpp"

namespace hutch::oci {
namespace {

spec::SeccompAction read_action(const Field& name, const Field& error_number) {
  const spec::SeccompAction action = name.one_of(security::seccomp_actions);
  if (action == SECCOMP_RET_ERRNO || action == SECCOMP_RET_TRACE) {
    return action | (error_number ? error_number.number<unsigned>(0, SECCOMP_RET_DATA) : EPERM);
  }
  if (error_number) {
    error_number.refuse(name.text() + " returns no errno");
  }
  return action;
}

void read_rule(const Field& field, std::vector<spec::SeccompRule>& rules) {
  spec::SeccompRule rule{field["names"].texts(), read_action(field["action"], field["errnoRet"])};
  if (rule.calls.empty()) {
    field["names"].refuse("it must name a system call");
  }
  if (rule.action == SECCOMP_RET_USER_NOTIF && std::ranges::count(rule.calls, "sendmsg") > 0) {
    field["names"].refuse(
        "sendmsg cannot wait for the agent, since it hands the agent its listener");
  }
  for (const Field& test : field["args"].items()) {
    rule.conditions.push_back({test["index"].required().number<unsigned>(0, 5),
                               test["op"].one_of(security::seccomp_operators),
                               test["value"].required().number<std::uint64_t>(),
                               test["valueTwo"].number<std::uint64_t>()});
  }
  security::add_as_runc_does(rules, std::move(rule));
}

}  // namespace

void read_seccomp(const Field& seccomp, Config& config) {
  spec::SeccompProfile profile{read_action(seccomp["defaultAction"], seccomp["defaultErrnoRet"])};
  const spec::SeccompAction fallback = profile.default_action & SECCOMP_RET_ACTION_FULL;
  if (fallback == SECCOMP_RET_USER_NOTIF) {
    seccomp["defaultAction"].refuse("only single calls can wait for an agent");
  }
  profile.hides_newer_calls = security::denies_unlisted_calls(fallback);
  for (const Field& architecture : seccomp["architectures"].items()) {
    const std::string name = architecture.text();
    if (std::ranges::count(seccomp_architectures, name) == 0) {
      architecture.refuse(quote(name) + " is not a known value");
    }
    profile.extra_architectures.push_back(to_lower(name.substr(sizeof "SCMP_ARCH")));
  }
  for (const Field& flag : seccomp["flags"].items()) {
    profile.flags |= flag.one_of(security::seccomp_flags);
  }
  for (const Field& rule : seccomp["syscalls"].items()) {
    read_rule(rule, profile.rules);
  }
  security::rank_as_libseccomp_does(profile);

  config.agent_metadata = seccomp["listenerMetadata"].text();
  if (!config.agent_metadata.empty() && seccomp["listenerPath"].text().empty()) {
    seccomp["listenerMetadata"].refuse("it needs a listenerPath");
  }
  if (std::ranges::count(profile.rules, SECCOMP_RET_USER_NOTIF, &spec::SeccompRule::action) > 0) {
    config.agent_path = seccomp["listenerPath"].absolute_path();
    profile.flags |= SECCOMP_FILTER_FLAG_NEW_LISTENER;
  } else {
    profile.flags &= ~unsigned{SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV};
  }
  config.spec.security.seccomp = std::move(profile);
}

}  // namespace hutch::oci
