#pragma once

#include <string>
#include <string_view>

// The commands that install the profiles of packaging/apparmor. Each line starts with two spaces,
// as the commands in a fix do.
namespace hutch::host {

/// For rootless sandboxes. `program` is this installation's hutch-unshare, with no links in its
/// path.
std::string install_rootless_profile(std::string_view program);

/// For user namespaces in root's sandboxes.
std::string install_sandbox_profile();

}  // namespace hutch::host
