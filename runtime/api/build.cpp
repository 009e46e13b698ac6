#include "hutch/build.hpp"

#include "runtime/api/guarded.hpp"
#include "runtime/sandbox/environment/builder.hpp"

namespace hutch {

Result<ImageInfo> build_image(const SandboxConfig& config, const BuildOptions& options) {
  return guarded([&] { return sandbox::build_image(config, options, images::Verbosity::silent); });
}

}  // namespace hutch
