#pragma once

#include "hutch/build.hpp"

namespace hutch::build {

/// See `hutch::build_dockerfile`.
ImageInfo build_from_dockerfile(const DockerfileBuild& request, const BuildOptions& options);

}  // namespace hutch::build
