#include "runtime/sandbox/commit.hpp"

#include "runtime/sandbox/changes.hpp"

namespace hutch::sandbox {

images::NamedImage commit(const Store& store, const Handle& sandbox, const CommitOptions& options,
                          images::Verbosity verbosity) {
  const images::Store images(store.directory(), sandbox.record().image_stores);
  images::NamedImage image;
  with_changes(sandbox, options.pause, [&](const Changes& changes) {
    image = images.commit({.image_name = options.name,
                           .base = images::Digest::parse(changes.image_id),
                           .upper = changes.upper,
                           .mount_points = changes.mount_points,
                           .config = changes.config,
                           .author = options.author,
                           .comment = options.comment},
                          verbosity);
  });
  return image;
}

}  // namespace hutch::sandbox
