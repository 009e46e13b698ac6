#pragma once

#include <vector>

#include "hutch/sessions.hpp"
#include "runtime/workspace/workspace.hpp"

namespace hutch::agent {

/// Sorts by name. No version is stored: each is read from the session's copy, which never changes.
std::vector<SkillInfo> list_skills(const workspace::Workspace& session);

}  // namespace hutch::agent
