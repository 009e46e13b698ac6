#pragma once

#include <string_view>

#include "runtime/sandbox/state/directory.hpp"
#include "runtime/spec/spec.hpp"

// A rootless supervisor is root of a user namespace with the user's own ids, in which files have
// the owners that their image gave them. It plans a container as the host's root would, and then
// these replace what only that can do.
namespace hutch::sandbox {

/// Mounted in a sandbox that has apt and no id but root.
inline constexpr const char* single_id_apt_config = "/etc/apt/apt.conf.d/00hutch-single-id";

/// Returns a user namespace below ours, with the same ids. It keeps the container from tracing our
/// processes, and from undoing our mounts.
spec::UserNamespace nested_user_namespace();

/// Makes `user`, which is UID:GID, the container's name for our own ids. Its root gets the ids that
/// `user` would have had. Does nothing if `user` is empty or root.
void keep_ids(std::string_view user, spec::Spec& spec);

/// Translates an id of our user namespace to the host's.
uid_t host_uid_of(uid_t uid);

/// May write a file to `directory` for the container to mount.
void adapt_to_rootless(const Directory& directory, spec::Spec& spec);

}  // namespace hutch::sandbox
