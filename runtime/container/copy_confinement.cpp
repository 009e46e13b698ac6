#include "runtime/container/copy_confinement.hpp"

#include <linux/capability.h>
#include <sys/stat.h>

#include "runtime/container/user.hpp"
#include "runtime/security/capabilities.hpp"

namespace hutch::copy {

Side confine_to_container(const std::string& user) {
  using security::capability;
  const spec::Capabilities needed = capability(CAP_CHOWN) | capability(CAP_DAC_OVERRIDE) |
                                    capability(CAP_FOWNER) | capability(CAP_FSETID);
  security::set_capabilities({.effective = needed, .permitted = needed});
  ::umask(0);
  Root root = Root::at("/");
  const container::User owner =
      user.empty() ? container::User{} : container::resolve_user(user, root);
  return Side::container(std::move(root), {owner.uid, owner.gid});
}

}  // namespace hutch::copy
