#pragma once

#include <string>

#include "base/fd.hpp"
#include "runtime/spec/spec.hpp"
#include "runtime/workspace/workspace_files.hpp"

namespace hutch::sandbox {

/// The overlay of a layered workspace, in no namespace. Its files have the owners that they have on
/// the disk. Each run binds an id-mapped copy of it, and the host gets a plain one.
class WorkspaceMount {
 public:
  explicit WorkspaceMount(const workspace::WorkspaceFiles& files);

  /// Other processes of root can open it here.
  [[nodiscard]] std::string path() const;
  void add_to(spec::Spec& spec) const { spec.overlay_sources[upper_] = path(); }

 private:
  std::string upper_;
  Fd mount_;
};

}  // namespace hutch::sandbox
