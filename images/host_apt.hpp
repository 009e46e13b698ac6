#pragma once

#include <string>

// What the host's apt is set up with. A host without apt has nothing.
namespace hutch::images {

/// URLs. Each is empty if there is none.
struct AptMirrors {
  std::string debian;
  std::string debian_security;
  std::string ubuntu;
};

/// The user's Debian mirror, or if that is empty, the host's mirrors.
AptMirrors choose_apt_mirrors(const std::string& chosen);

/// Its proxies and certificates, as lines of apt.conf. They may hold passwords.
std::string host_apt_transport();

}  // namespace hutch::images
