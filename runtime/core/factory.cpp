#include "hutch/factory.hpp"

#include <mutex>

#include "runtime/agent/sessions.hpp"
#include "runtime/config/config_file.hpp"
#include "runtime/config/host_paths.hpp"
#include "runtime/core/guarded.hpp"
#include "runtime/core/impl.hpp"
#include "runtime/core/known_sessions.hpp"
#include "runtime/sandbox/client/reuse.hpp"
#include "runtime/sandbox/client/start.hpp"

namespace hutch {
namespace {

/// False if it was removed meanwhile.
bool resume(const sandbox::Handle& existing, const sandbox::SandboxRequest& request) {
  const sandbox::Settings& wanted = request.settings;
  if (!existing.try_state()) {
    return false;
  }
  if (const auto field = find_mismatch(existing, request)) {
    fail(ErrorCode::conflict,
         "the session {} exists with another {}; remove it, or choose another id",
         quote(existing.record().name), *field);
  }
  try {
    sandbox::start(existing, {});
    if (wanted.session.agent) {
      agent::open_workspace(existing.store(), existing.record().name)
          .add_missing(wanted.session.resources);
    }
    return true;
  } catch (const Error&) {
    if (existing.try_state()) {
      throw;
    }
    return false;
  }
}

sandbox::Handle find_or_create(const sandbox::Store& store, const std::string& session_id,
                               const SandboxConfig& config,
                               const sandbox::SandboxRequest& request) {
  const sandbox::Settings& settings = request.settings;
  const sandbox::ImageSource image(config, settings);
  while (true) {
    if (const auto existing = store.try_find_session(session_id)) {
      if (resume(*existing, request)) {
        return *existing;
      }
    } else if (const auto started = sandbox::try_create(store, session_id, settings, image, {},
                                                        request.factory_settings)) {
      return started->handle;
    }
  }
}

/// The host program may change its directory later.
SandboxConfig anchored(SandboxConfig config) {
  std::error_code deleted;
  sandbox::anchor_paths(std::filesystem::current_path(deleted), config);
  return config;
}

}  // namespace

struct SandboxFactory::Impl {
  Impl(const SandboxConfig& chosen, const sandbox::Settings& checked)
      : config(chosen), settings(compared_part(checked)), store(chosen.root) {}

  const SandboxConfig config;
  const sandbox::Settings settings;
  const sandbox::Store store;
  const std::shared_ptr<KnownSessions> known = std::make_shared<KnownSessions>();
};

Result<SandboxFactory> SandboxFactory::get_instance(const std::optional<SandboxConfig>& config) {
  static std::mutex mutex;
  // Never destroyed: threads may still use it while the program exits.
  static const SandboxFactory* instance = nullptr;
  const std::lock_guard lock(mutex);
  return guarded([&] {
    if (instance == nullptr && !config) {
      fail(ErrorCode::invalid_argument, "the first call of get_instance needs a config");
    }
    if (instance == nullptr) {
      Result<SandboxFactory> opened = open(*config);
      if (!opened) {
        throw Error(opened.error());
      }
      instance = new SandboxFactory(std::move(*opened));
    }
    return *instance;
  });
}

Result<SandboxFactory> SandboxFactory::open(const SandboxConfig& config) {
  return guarded([&] {
    const sandbox::Settings settings = sandbox::make_settings(config);
    const sandbox::ImageSource image(config, settings);
    auto impl = std::make_shared<Impl>(anchored(config), settings);
    (void)image.acquire(impl->store);
    return SandboxFactory(std::move(impl));
  });
}

const SandboxConfig& SandboxFactory::config() const noexcept {
  return impl_->config;
}

Result<Sandbox> SandboxFactory::run(const std::string& session_id, std::optional<int> host_port,
                                    const Overrides& overrides) const {
  return guarded([&] {
    SandboxConfig config = impl_->config;
    if (overrides) {
      overrides(config);
    }
    const sandbox::Store store =
        config.root == impl_->config.root ? impl_->store : sandbox::Store(config.root);
    sandbox::check_session_id(session_id);
    const sandbox::SandboxRequest request{
        sandbox::make_settings(config, host_port), config.platform,
        overrides ? std::optional(impl_->settings) : std::nullopt};
    const sandbox::Handle handle = find_or_create(store, session_id, config, request);
    impl_->known->add(handle);
    return Sandbox::Impl::wrap(handle, impl_->known);
  });
}

Result<void> SandboxFactory::remove(const std::string& session_id, bool purge) const {
  return guarded([&] {
    const sandbox::Store store = impl_->known->store_of(session_id).value_or(impl_->store);
    if (purge) {
      return agent::remove_workspace(store, session_id, true, sandbox::default_stop_timeout);
    }
    const auto handle = store.try_find_session(session_id);
    if (!handle) {
      fail(ErrorCode::not_found, "there is no session {}", quote(session_id));
    }
    handle->remove(true, sandbox::default_stop_timeout);
  });
}

Result<std::vector<Sandbox>> SandboxFactory::list(bool all) const {
  return guarded([&] {
    std::vector<Sandbox> sandboxes;
    for (const sandbox::Handle& handle : all ? impl_->store.list() : impl_->known->list()) {
      if (handle.try_state()) {
        sandboxes.push_back(Sandbox::Impl::wrap(handle, impl_->known));
      }
    }
    return sandboxes;
  });
}

Result<SandboxConfig> load_config(const std::filesystem::path& file) {
  return guarded([&] {
    SandboxConfig config;
    sandbox::apply_config_file(file, config);
    return config;
  });
}

}  // namespace hutch
