#include "hutch/build.hpp"

#include "runtime/build/builder.hpp"
#include "runtime/core/guarded.hpp"

namespace hutch {

Result<ImageInfo> build_image(const SandboxConfig& config, const BuildOptions& options) {
  return guarded([&] { return sandbox::build_image(config, options, images::Verbosity::silent); });
}

}  // namespace hutch
