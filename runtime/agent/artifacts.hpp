#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hutch/sessions.hpp"
#include "runtime/copy/side.hpp"
#include "runtime/sandbox/client/handle.hpp"

namespace hutch::agent {

/// Keeps a regular file of a sandbox as the next version of `name`, by default the file's own.
/// A relative `path` starts from the sandbox's working directory.
Artifact save_artifact(const sandbox::Handle& sandbox, const std::string& path,
                       const std::string& name);

/// By session, name and version.
std::vector<Artifact> list_artifacts(const sandbox::Store& store,
                                     const std::optional<std::string>& session_id);

/// No `version` means the last. Into a directory, it goes under its name.
Artifact get_artifact(const sandbox::Store& store, const std::string& session_id,
                      const std::string& name, std::optional<int> version,
                      const std::string& host_path);

void remove_artifact(const sandbox::Store& store, const std::string& session_id,
                     const std::string& name);

}  // namespace hutch::agent
