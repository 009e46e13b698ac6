#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hutch/sessions.hpp"
#include "runtime/sandbox/client/handle.hpp"

namespace hutch::agent {

/// Keeps a regular file of a sandbox as the next version of `name`, by default the file's own.
/// A relative `path` starts from the sandbox's working directory.
Artifact save_artifact(const sandbox::Handle& sandbox, const std::string& path,
                       const std::string& name);

/// The result is sorted by session, name and version.
std::vector<Artifact> list_artifacts(const sandbox::Store& store,
                                     const std::optional<std::string>& session_id);

/// `version` defaults to the latest. If `host_path` is a directory, the file goes in it as `name`.
Artifact get_artifact(const sandbox::Store& store, const std::string& session_id,
                      const std::string& name, std::optional<int> version,
                      const std::string& host_path);

void remove_artifact(const sandbox::Store& store, const std::string& session_id,
                     const std::string& name);

}  // namespace hutch::agent
