#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "hutch/config.hpp"
#include "hutch/export.hpp"
#include "hutch/images.hpp"
#include "hutch/result.hpp"

namespace hutch {

struct BuildOptions {
  /// For the image. May be empty.
  std::string name{};
  /// Runs every step again.
  bool no_cache = false;
  /// Lets the steps reach whatever the host does, its own addresses included.
  bool host_network = false;
  /// The URL of a Debian mirror, in place of the host's.
  std::string package_mirror{};
  /// Gets each line of the build's output, without its newline. An exception ends the build.
  std::function<void(std::string_view)> on_output{};
  /// With `progress`, the output goes to stderr too.
  Verbosity verbosity = Verbosity::silent;
};

/// Makes an image of the config's image, `packages` and `setup_script`, in the config's store.
/// A factory does this by itself when it needs to.
HUTCH_EXPORT Result<ImageInfo> build_image(const SandboxConfig& config,
                                           const BuildOptions& options = {});

}  // namespace hutch
