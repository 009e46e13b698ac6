#include "runtime/cli/image_verbs.hpp"

#include <array>

#include "images/reference.hpp"
#include "runtime/cli/verb.hpp"

namespace hutch::cli {

std::span<const Verb> image_verbs() {
  static constexpr std::array verbs = {
      Verb{"pull", "Fetch an image from a registry, or build a built-in one", pull},
      Verb{"build", "Make an image of a config file's packages and setup script", build},
      Verb{"load", "Add the images of an OCI layout or a Docker archive", load},
      Verb{"import", "Make an image of a tar of a root filesystem", import_rootfs},
      Verb{"save", "Write images to a tar", save},
      Verb{"commit", "Make an image of a sandbox", commit},
      Verb{"images", "List images", list_images},
      Verb{"tag", "Give an image a further name", tag},
      Verb{"rmi", "Remove images", remove_images},
      Verb{"prune", "Remove the images that have no name and no sandbox", prune},
      Verb{"login", "Keep a password for a registry", login},
      Verb{"logout", "Forget the password for a registry", logout}};
  return verbs;
}

images::Store open_images(const CommandLine& line) {
  return {StoreDirectory::open(line.global().root), line.global().image_stores};
}

std::string familiar_name(const std::string& name) {
  return images::Reference::parse(name).familiar();
}

}  // namespace hutch::cli
