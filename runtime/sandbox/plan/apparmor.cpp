#include "runtime/sandbox/plan/apparmor.hpp"

#include <linux/capability.h>

#include "base/error.hpp"
#include "runtime/sandbox/plan/image_requests.hpp"
#include "runtime/security/capabilities.hpp"
#include "runtime/security/labels.hpp"

namespace hutch::sandbox {

void allow_own_user_namespaces(const Record& record) {
  const Isolation isolation = isolation_of(record);
  const bool is_builtin = isolation.seccomp.empty() || isolation.seccomp == builtin_seccomp;
  if (is_builtin && (isolation.capabilities & security::capability(CAP_SYS_ADMIN)) == 0) {
    return;
  }
  // Only the browser's profile is sure to need them. Chromium would fail where nobody sees it.
  if (!security::try_lift_user_namespace_restriction() && isolation.seccomp == browser_seccomp) {
    fail(ErrorCode::unsupported,
         "AppArmor denies the user namespaces that seccomp=browser is for; install the profile "
         "that 'hutch doctor' prints, or do without Chromium with --security-opt seccomp=builtin");
  }
}

}  // namespace hutch::sandbox
