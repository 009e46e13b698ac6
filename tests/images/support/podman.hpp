#pragma once

#include <string>

#include "tests/images/support/tree.hpp"
#include "tests/support/subprocess.hpp"
#include "tests/support/temp_dir.hpp"

namespace hutch::test {

/// podman with storage of its own. The vfs driver needs no mounts.
class Podman {
 public:
  std::string must(const Words& arguments) const {
    return must_run(Words{"podman", "--root", directory_ / "root", "--runroot", directory_ / "run",
                          "--tmpdir", directory_ / "tmp", "--network-config-dir",
                          directory_ / "net", "--storage-driver=vfs", "--cgroup-manager=cgroupfs",
                          "--events-backend=none"} +
                    arguments);
  }

  [[nodiscard]] Tree tree_of(const std::string& image) const {
    return describe_tree(must({"image", "mount", image}));
  }

 private:
  TempDir directory_;
};

}  // namespace hutch::test
