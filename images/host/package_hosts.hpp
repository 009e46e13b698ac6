#pragma once

#include <string>
#include <string_view>

namespace hutch::images {

/// The hosts that package managers use by default.
inline constexpr std::string_view public_indexes =
    "api.nuget.org archive.ubuntu.com conda.anaconda.org deb.debian.org files.pythonhosted.org "
    "index.crates.io ports.ubuntu.com proxy.golang.org pypi.org registry.npmjs.org "
    "security.debian.org security.ubuntu.com static.crates.io sum.golang.org";

/// Takes one HTTP URL on each line, and returns sorted NAME[:PORT] entries with spaces between. The
/// URLs come from an image, so any line that is not a plain remote host is skipped.
std::string list_package_hosts(std::string_view urls);

}  // namespace hutch::images
