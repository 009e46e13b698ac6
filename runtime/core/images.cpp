#include "hutch/images.hpp"

#include <filesystem>
#include <set>

#include "base/interruptible_lock.hpp"
#include "base/io.hpp"
#include "base/result.hpp"
#include "base/timestamp.hpp"
#include "images/reference.hpp"
#include "images/store.hpp"
#include "runtime/build/builder.hpp"
#include "runtime/build/commit.hpp"
#include "runtime/build/dockerfile/config_editor.hpp"
#include "runtime/build/image_events.hpp"
#include "runtime/core/impl.hpp"

namespace hutch {
namespace {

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

Result<ImageName> parse_image_name(const std::string& name) {
  return guarded([&] {
    const images::Reference parsed = images::Reference::parse(name);
    return ImageName{parsed.canonical(), parsed.familiar(), parsed.familiar_repository(),
                     parsed.tag};
  });
}

Result<std::string> Sandbox::commit(const CommitOptions& options) const {
  return guarded([&] { return build::commit(impl_->handle, options).id.text(); });
}

Result<void> Sandbox::export_rootfs(const ArchiveFile& archive) const {
  return guarded([&] { build::export_rootfs(impl_->handle, archive); });
}

struct ImageStore::Impl {
  Impl(const std::string& root, std::vector<std::string> read_only_stores, Verbosity level)
      : directory(StoreDirectory::open(root)),
        image_stores(std::move(read_only_stores)),
        verbosity(level) {}

  /// Opening it writes to the store, which a listing of images must not need.
  [[nodiscard]] sandbox::Store sandboxes() const { return sandbox::Store(directory.path()); }

  [[nodiscard]] ImageInfo describe(const images::NamedImage& image) const {
    return store.find(image.id.text());
  }

  /// Records what has brought the image, and describes it.
  [[nodiscard]] ImageInfo announce(const char* action, const images::NamedImage& image) const {
    build::record_image_event(directory, action, image.id.text(), image.name);
    return describe(image);
  }

  /// A build may take an hour, so a removal that has to wait for one says so.
  void wait_for_removal() const {
    const BorrowedFd catalog = store.finder().own().fd();
    if (!try_acquire_within(catalog, FileLock::Mode::exclusive, short_lock_timeout)) {
      if (verbosity != Verbosity::silent) {
        write_all(standard_error,
                  "hutch: waiting until no build or transfer uses the store's images\n");
      }
      acquire_interruptibly(catalog);
    }
  }

  /// Calls `remove`, and records what that took away.
  RemovedImages announce_removal(const std::function<RemovedImages()>& remove) const {
    wait_for_removal();
    std::map<std::string, images::Digest> owners = images::Catalog::open(directory).names();
    RemovedImages removed = remove();
    for (const std::string& name : removed.names) {
      build::record_image_event(directory, "untag", owners[name].text(), name);
    }
    for (const std::string& id : removed.ids) {
      build::record_image_event(directory, "delete", id);
    }
    store.convert(verbosity);
    return removed;
  }

  StoreDirectory directory;
  std::vector<std::string> image_stores;
  Verbosity verbosity;
  images::Store store{directory, image_stores};
};

Result<ImageStore> ImageStore::open(const std::filesystem::path& root,
                                    const std::vector<std::filesystem::path>& image_stores,
                                    Verbosity verbosity) {
  return guarded([&] {
    return ImageStore(std::make_shared<Impl>(root, made_absolute(image_stores), verbosity));
  });
}

Result<std::vector<ImageInfo>> ImageStore::list() const {
  return guarded([&] { return impl_->store.list(); });
}

Result<ImageInfo> ImageStore::find(const std::string& image) const {
  return guarded([&] { return impl_->store.find(image); });
}

Result<std::string> ImageStore::config(const std::string& image) const {
  return guarded([&] { return impl_->store.config(image); });
}

Result<std::vector<HistoryEntry>> ImageStore::history(const std::string& image) const {
  return guarded([&] { return impl_->store.history(image); });
}

Result<ImageInfo> ImageStore::pull(const std::string& name, const PullOptions& options) const {
  return guarded([&] {
    impl_->store.convert(impl_->verbosity);
    return impl_->announce("pull", build::Builder({.store = impl_->sandboxes(),
                                                   .image_stores = impl_->image_stores,
                                                   .options = {.verbosity = impl_->verbosity}})
                                       .pull({name, options}));
  });
}

Result<std::vector<RemoteImage>> ImageStore::push(const std::string& name,
                                                  const PushOptions& options) const {
  return guarded([&] {
    std::vector<RemoteImage> pushed = impl_->store.push(name, options, impl_->verbosity);
    for (const RemoteImage& image : pushed) {
      build::record_image_event(impl_->directory, "push", image.name, image.name);
    }
    return pushed;
  });
}

Result<RemoteImage> ImageStore::find_remote(const std::string& name,
                                            const RegistryOptions& options) const {
  return guarded([&] { return impl_->store.find_remote(name, options); });
}

Result<std::vector<ImageInfo>> ImageStore::load(const ArchiveFile& archive,
                                                const LoadOptions& options) const {
  return guarded([&] {
    impl_->store.convert(impl_->verbosity);
    std::vector<ImageInfo> loaded;
    std::set<images::Digest> seen;
    for (const images::NamedImage& image : impl_->store.load(archive, options, impl_->verbosity)) {
      if (options.on_loaded) {
        options.on_loaded(image.id.text(), image.name);
      }
      if (seen.insert(image.id).second) {
        loaded.push_back(impl_->announce("load", image));
      }
    }
    return loaded;
  });
}

Result<ImageInfo> ImageStore::import_rootfs(const ArchiveFile& archive, const std::string& name,
                                            const std::string& platform) const {
  return import_rootfs(archive, name, ImportOptions{.platform = platform});
}

Result<ImageInfo> ImageStore::import_rootfs(const ArchiveFile& archive, const std::string& name,
                                            const ImportOptions& options) const {
  return guarded([&] {
    images::ImportJob job{
        .image_name = name, .platform = options.platform, .comment = options.comment};
    dockerfile::apply_changes(options.changes, job.config);
    impl_->store.convert(impl_->verbosity);
    return impl_->announce("import",
                           impl_->store.import_rootfs(archive, std::move(job), impl_->verbosity));
  });
}

Result<ImageInfo> ImageStore::commit(const std::string& session_id, const std::string& name,
                                     const std::vector<std::string>& changes) const {
  return guarded([&] {
    const auto handle = sandbox::Handle::try_find_session(impl_->sandboxes(), session_id);
    if (!handle) {
      fail(ErrorCode::not_found, "there is no session {}", quote(session_id));
    }
    return impl_->describe(
        build::commit(*handle, {.name = name, .changes = changes, .verbosity = impl_->verbosity}));
  });
}

Result<void> ImageStore::save(const std::vector<std::string>& images,
                              const ArchiveFile& archive) const {
  return guarded([&] {
    for (const images::NamedImage& image : impl_->store.save(images, archive)) {
      build::record_image_event(impl_->directory, "save", image.id.text(), image.name);
    }
  });
}

Result<void> ImageStore::tag(const std::string& image, const std::string& name) const {
  return guarded([&] {
    const images::NamedImage named = impl_->store.tag(image, name);
    build::record_image_event(impl_->directory, "tag", named.id.text(), named.name);
  });
}

Result<RemovedImages> ImageStore::remove(const std::string& image, bool force) const {
  return guarded([&] {
    return impl_->announce_removal(
        [&] { return impl_->store.remove(image, force, impl_->sandboxes().image_users()); });
  });
}

Result<RemovedImages> ImageStore::prune(bool all, const PruneFilter& filter) const {
  const auto is_wanted = [&](const images::Record& record) {
    // Nothing shows that a damaged image lacks a label, or that one without a date is old.
    return !(record.damaged && !filter.spared_labels.empty()) &&
           filter.admits(record.config.labels,
                         try_parse_rfc3339(record.created).value_or(Timestamp::max()));
  };
  return guarded([&] {
    return impl_->announce_removal(
        [&] { return impl_->store.prune(all, impl_->sandboxes().image_users(), is_wanted); });
  });
}

Result<void> ImageStore::login(const std::string& registry, const std::string& user,
                               const std::string& password, const RegistryOptions& options) const {
  return guarded([&] {
    impl_->store.login({registry, user, password, options}, impl_->verbosity);
  });
}

Result<void> ImageStore::check_login(const std::string& registry,
                                     const RegistryCredentials& credentials,
                                     const RegistryOptions& options) const {
  return guarded([&] { impl_->store.check_login(registry, credentials, options); });
}

Result<void> ImageStore::logout(const std::string& registry, const RegistryOptions& options) const {
  return guarded([&] { impl_->store.logout({registry, options}, impl_->verbosity); });
}

}  // namespace hutch
