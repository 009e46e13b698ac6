#include <linux/seccomp.h>
#include <sched.h>

#include "runtime/security/seccomp_profile.hpp"

namespace hutch::security {

spec::SeccompProfile browser_seccomp_profile(spec::Capabilities capabilities) {
  const auto unless = [](std::uint64_t flags) {
    return std::vector<spec::SeccompCondition>{
        {0, spec::SeccompCondition::Operator::masked_equal, flags, 0}};
  };
  // Without a mount namespace or `mount`, a new user namespace reaches no filesystem's code.
  constexpr std::uint64_t others = CLONE_NEWCGROUP | CLONE_NEWIPC | CLONE_NEWNS | CLONE_NEWUTS;
  spec::SeccompProfile profile = default_seccomp_profile(capabilities);
  profile.rules.insert(profile.rules.begin(),
                       {{{"clone"}, SECCOMP_RET_ALLOW, unless(others)},
                        {{"unshare"}, SECCOMP_RET_ALLOW, unless(others | CLONE_NEWTIME)},
                        {{"chroot"}, SECCOMP_RET_ALLOW}});
  return profile;
}

}  // namespace hutch::security
