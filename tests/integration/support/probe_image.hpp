#pragma once

#include <sys/stat.h>

#include <string>
#include <vector>

#include "tests/support/test_store.hpp"

// The image "probe" holds busybox and /bin/probe. Its user `app` has the ids 1000:1000, is also in
// `staff` (50), and owns /home/app and /home/app/notes.
namespace hutch::test {

struct ImageFile {
  std::string path;
  /// Type and permissions.
  mode_t mode = S_IFREG | 0644;
  /// For a link, its target.
  std::string content;
  /// Of both user and group.
  uid_t owner = 0;
  dev_t device = 0;
};

ImageFile symlink_at(const std::string& path, const std::string& target);

/// A store that has the image "probe", made once for each test program.
const std::string& probe_image_store();

/// Gives `store` an image that is "probe" with one more layer. `config` is the JSON object with
/// its Env, User, Cmd and so on.
void load_variant(const TestStore& store, const std::string& name,
                  const std::vector<ImageFile>& layer, const std::string& config = "{}");

}  // namespace hutch::test
