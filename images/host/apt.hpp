#pragma once

#include <string>
#include <string_view>
#include <vector>

// These read the configuration of the host's apt. On a host without apt, the results are empty.
namespace hutch::images {

/// Each is a URL, or empty if there is none.
struct AptMirrors {
  std::string debian;
  std::string debian_security;
  std::string ubuntu;
};

/// Returns the host's mirrors. Unless `chosen` is empty, it replaces the Debian mirror. For a list
/// in a local file, as in "mirror+file:PATH", the best mirror of the list is returned.
AptMirrors choose_apt_mirrors(const std::string& chosen);

/// Returns the URL that apt would try first, from a list in the format of apt-transport-mirror(1).
/// Partial mirrors come after all complete ones. Returns an empty string for an empty list.
std::string best_listed_mirror(std::string_view list);

/// Returns where the server of the mirror `debian` may keep security updates, the likeliest first.
std::vector<std::string> security_candidates(std::string_view debian);

/// Returns the first of those candidates where the host's apt finds Debian 12's security updates,
/// or else `otherwise`. `directory` is for temporary files.
std::string find_security_mirror(std::string_view debian, const std::string& otherwise,
                                 const std::string& directory);

/// Returns apt's proxies and certificates, as lines of apt.conf. They may hold passwords.
std::string host_apt_transport();

}  // namespace hutch::images
