#include "hutch/sandbox_store.hpp"

#include "base/result.hpp"
#include "runtime/build/builder.hpp"
#include "runtime/core/impl.hpp"
#include "runtime/core/kept_configs.hpp"
#include "runtime/sandbox/client/start.hpp"

namespace hutch {
namespace {

/// Checks all that it can before it opens the store, which may create that.
sandbox::Settings check_request(const SandboxConfig& config, const CreateOptions& options) {
  if (options.session_id) {
    sandbox::check_session_id(*options.session_id);
  }
  return sandbox::make_settings(config);
}

[[noreturn]] void fail_name_in_use(const CreateOptions& options) {
  fail(ErrorCode::conflict, "the name {} is in use; remove that sandbox, or choose another",
       quote(options.session_id.value_or("")));
}

bool has_all(const std::vector<std::string>& labels, const sandbox::Record& record) {
  return labels.empty() || PruneFilter{labels}.admits(labels_over_image(record), {});
}

Fd home_of_configs(const sandbox::Store& store, const std::string& owner) {
  return owner.empty() ? duplicate(store.directory().fd())
                       : duplicate(sandbox::Handle::find(store, owner).directory().fd());
}

}  // namespace

Result<Sandbox> create_sandbox(const SandboxConfig& config, const CreateOptions& options) {
  return guarded([&] {
    sandbox::Settings settings = check_request(config, options);
    const build::ImageSource image(config, settings);
    const sandbox::Store store(config.root);
    auto handle = sandbox::try_create(
        store, {options.session_id.value_or(""), std::move(settings),
                image.acquire(store, {.verbosity = options.verbosity}), image.stores});
    if (!handle) {
      fail_name_in_use(options);
    }
    return Core::wrap(std::move(*handle));
  });
}

Result<AttachedSandbox> run_sandbox(const SandboxConfig& config, const CreateOptions& options,
                                    const AttachOptions& attach) {
  return guarded([&] {
    sandbox::Settings settings = check_request(config, options);
    const build::ImageSource image(config, settings);
    const sandbox::Store store(config.root);
    sandbox::NewSupervisor supervisor = sandbox::spawn_supervisor();
    auto started =
        sandbox::try_run(store,
                         {options.session_id.value_or(""), std::move(settings),
                          image.acquire(store, {.verbosity = options.verbosity}), image.stores},
                         attach, std::move(supervisor));
    if (!started) {
      fail_name_in_use(options);
    }
    return AttachedSandbox{Core::wrap(std::move(started->handle)),
                           Core::wrap(std::move(started->command), config.terminal)};
  });
}

Result<SandboxStore> SandboxStore::open(const std::filesystem::path& root) {
  return guarded([&] { return SandboxStore(std::make_shared<Impl>(Impl{sandbox::Store(root)})); });
}

Result<Sandbox> SandboxStore::find(const std::string& id) const {
  return guarded([&] { return Core::wrap(sandbox::Handle::find(impl_->store, id)); });
}

Result<std::vector<Sandbox>> SandboxStore::list(const std::vector<std::string>& labels) const {
  return guarded([&] {
    std::vector<Sandbox> sandboxes;
    for (sandbox::Handle& handle : sandbox::Handle::list(impl_->store)) {
      if (has_all(labels, handle.record())) {
        sandboxes.push_back(Core::wrap(std::move(handle)));
      }
    }
    return sandboxes;
  });
}

Result<std::vector<ListedSandbox>> SandboxStore::list_with_info(
    const std::vector<std::string>& labels) const {
  return guarded([&] {
    const sandbox::Store& store = impl_->store;
    std::mutex mutex;
    std::multimap<SandboxInfo::Time, ListedSandbox, std::greater<>> by_age;
    sandbox::Handle::observe_all(
        store, [&](const sandbox::Record& record) { return has_all(labels, record); },
        [&](sandbox::Observation&& seen) {
          SandboxInfo info = Core::info_of(store, seen);
          const SandboxInfo::Time created = info.created;
          ListedSandbox one{Core::wrap({store, std::move(seen.record)}), std::move(info)};
          const std::lock_guard lock(mutex);
          by_age.emplace(created, std::move(one));
        });
    std::vector<ListedSandbox> listed;
    listed.reserve(by_age.size());
    for (auto& entry : by_age) {
      listed.push_back(std::move(entry.second));
    }
    return listed;
  });
}

Result<std::string> SandboxStore::keep_config(std::string_view text,
                                              const std::string& owner) const {
  return guarded([&] { return kept_configs::keep(home_of_configs(impl_->store, owner), text); });
}

Result<std::string> SandboxStore::kept_config(const std::string& key,
                                              const std::string& owner) const {
  return guarded([&] { return kept_configs::read(home_of_configs(impl_->store, owner), key); });
}

}  // namespace hutch
