#include "hutch/images.hpp"

#include <filesystem>
#include <set>

#include "images/store.hpp"
#include "runtime/build/builder.hpp"
#include "runtime/build/commit.hpp"
#include "runtime/core/guarded.hpp"

namespace hutch {
namespace {

constexpr images::Verbosity silent = images::Verbosity::silent;

/// The host program's stdin and stdout are not ours, so "-" is a file like any other.
std::string as_file(const std::filesystem::path& path) {
  return path == "-" ? "./-" : path.string();
}

/// The host program may change its directory later.
std::vector<std::string> made_absolute(const std::vector<std::filesystem::path>& paths) {
  std::vector<std::string> absolute;
  absolute.reserve(paths.size());
  for (const std::filesystem::path& path : paths) {
    absolute.push_back(std::filesystem::absolute(path));
  }
  return absolute;
}

}  // namespace

struct ImageStore::Impl {
  Impl(const std::filesystem::path& root,
       const std::vector<std::filesystem::path>& read_only_stores)
      : sandboxes(root),
        image_stores(made_absolute(read_only_stores)),
        store(sandboxes.directory(), image_stores) {}

  [[nodiscard]] ImageInfo describe(const images::NamedImage& image) const {
    return store.find(image.id.text());
  }

  const sandbox::Store sandboxes;
  const std::vector<std::string> image_stores;
  const images::Store store;
};

Result<ImageStore> ImageStore::open(const std::filesystem::path& root,
                                    const std::vector<std::filesystem::path>& image_stores) {
  return guarded([&] { return ImageStore(std::make_shared<Impl>(root, image_stores)); });
}

Result<std::vector<ImageInfo>> ImageStore::list() const {
  return guarded([&] { return impl_->store.list(); });
}

Result<ImageInfo> ImageStore::find(const std::string& image) const {
  return guarded([&] { return impl_->store.find(image); });
}

Result<ImageInfo> ImageStore::pull(const std::string& name, const PullOptions& options) const {
  return guarded([&] {
    return impl_->describe(
        sandbox::Builder({impl_->sandboxes, impl_->image_stores}).pull({name, options}));
  });
}

Result<std::vector<ImageInfo>> ImageStore::load(const std::filesystem::path& path,
                                                const LoadOptions& options) const {
  return guarded([&] {
    std::vector<ImageInfo> loaded;
    std::set<images::Digest> seen;
    for (const images::NamedImage& image : impl_->store.load(as_file(path), options, silent)) {
      if (seen.insert(image.id).second) {
        loaded.push_back(impl_->describe(image));
      }
    }
    return loaded;
  });
}

Result<ImageInfo> ImageStore::import_rootfs(const std::filesystem::path& path,
                                            const std::string& name) const {
  return guarded(
      [&] { return impl_->describe(impl_->store.import_rootfs(as_file(path), {name}, silent)); });
}

Result<ImageInfo> ImageStore::commit(const std::string& session_id, const std::string& name,
                                     const std::vector<std::string>& changes) const {
  return guarded([&] {
    const auto handle = impl_->sandboxes.try_find_session(session_id);
    if (!handle) {
      fail(ErrorCode::not_found, "there is no session {}", quote(session_id));
    }
    return impl_->describe(
        sandbox::commit(impl_->sandboxes, *handle, {.name = name, .changes = changes}, silent));
  });
}

Result<void> ImageStore::save(const std::vector<std::string>& images,
                              const std::filesystem::path& path) const {
  return guarded([&] { impl_->store.save(images, as_file(path)); });
}

Result<void> ImageStore::tag(const std::string& image, const std::string& name) const {
  return guarded([&] { impl_->store.tag(image, name); });
}

Result<RemovedImages> ImageStore::remove(const std::string& image, bool force) const {
  return guarded([&] { return impl_->store.remove(image, force, impl_->sandboxes.image_users()); });
}

Result<RemovedImages> ImageStore::prune(bool all) const {
  return guarded([&] { return impl_->store.prune(all, impl_->sandboxes.image_users()); });
}

Result<void> ImageStore::login(const std::string& registry, const std::string& user,
                               const std::string& password, const RegistryOptions& options) const {
  return guarded([&] { impl_->store.login({registry, user, password, options}, silent); });
}

Result<void> ImageStore::logout(const std::string& registry, const RegistryOptions& options) const {
  return guarded([&] { impl_->store.logout({registry, options}, silent); });
}

}  // namespace hutch
