#include "hutch/build.hpp"

#include "base/result.hpp"
#include "images/build/digest_index.hpp"
#include "images/reference.hpp"
#include "images/store.hpp"
#include "images/store/removal.hpp"
#include "runtime/build/builder.hpp"
#include "runtime/build/dockerfile_build.hpp"
#include "runtime/build/image_events.hpp"
#include "runtime/sandbox/state/store.hpp"
#include "runtime/workspace/volume_jobs.hpp"

namespace hutch {

Result<ImageInfo> build_image(const SandboxConfig& config, const BuildOptions& options) {
  return guarded([&] {
    const std::string name = options.name.empty() ? "" : images::canonical_tag(options.name);
    // The other fields are for running, perhaps on another host, where their paths exist.
    const SandboxConfig wanted{.image_name = config.image_name,
                               .image_tag = config.image_tag,
                               .image_stores = config.image_stores,
                               .pull = config.pull,
                               .platform = config.platform,
                               .userns = config.userns,
                               .packages = config.packages,
                               .setup_script = config.setup_script};
    const build::ImageSource source(wanted, sandbox::make_settings(wanted));
    const sandbox::Store store(config.root);
    const images::PinnedImage built = source.acquire(store, options);
    const images::Store images(store.directory(), source.stores);
    if (!name.empty()) {
      images.tag(built.image.id, name);
      build::record_image_event(store.directory(), "tag", built.image.id, name);
    }
    return images.find(built.image.id);
  });
}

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
