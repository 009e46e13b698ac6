#include "hutch/build.hpp"

#include "base/result.hpp"
#include "images/build/digest_index.hpp"
#include "images/removal.hpp"
#include "runtime/build/dockerfile_build.hpp"
#include "runtime/sandbox/state/store.hpp"
#include "runtime/workspace/volume_jobs.hpp"

namespace hutch {

Result<ImageInfo> build_dockerfile(const DockerfileBuild& build, const BuildOptions& options) {
  return guarded([&] { return hutch::build::build_from_dockerfile(build, options); });
}

Result<std::uint64_t> prune_build_cache(const std::filesystem::path& root) {
  return guarded([&] {
    const sandbox::Store store(root);
    const images::Catalog catalog = images::Catalog::open(store.directory());
    const auto measure = [](const std::string& directory) {
      return workspace::perform_as_root(workspace::Measure{directory}).bytes;
    };
    return images::prune_steps(catalog, store.image_users(), measure) +
           images::remove_digest_indexes(catalog);
  });
}

}  // namespace hutch
