#include "hutch/factory.hpp"

#include <algorithm>
#include <mutex>

#include "base/result.hpp"
#include "runtime/agent/sessions.hpp"
#include "runtime/build/builder.hpp"
#include "runtime/config/config_file.hpp"
#include "runtime/core/claims.hpp"
#include "runtime/core/impl.hpp"
#include "runtime/core/known_sessions.hpp"
#include "runtime/core/reuse.hpp"
#include "runtime/sandbox/client/start.hpp"
#include "runtime/sandbox/state/service.hpp"

namespace hutch {
namespace {

enum class Goal { created, running };

/// Returns false if the sandbox was removed meanwhile.
bool reuse(const sandbox::Handle& existing, const sandbox::SandboxRequest& request, Goal goal) {
  const sandbox::Settings& wanted = request.settings;
  // Its maker may have been killed while it discarded the sandbox.
  if (!existing.try_state() || (!claims::try_keep(existing) && claims::try_discard(existing))) {
    return false;
  }
  if (const auto field = find_mismatch(existing, request)) {
    fail(ErrorCode::conflict,
         "the session {} exists with another {}; remove it, or choose another id",
         quote(existing.record().name), *field);
  }
  try {
    if (goal == Goal::running) {
      sandbox::start(existing);
    }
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

std::optional<sandbox::Handle> try_make(const sandbox::Store& store, const std::string& session_id,
                                        const build::ImageSource& image,
                                        const sandbox::SandboxRequest& request, Goal goal) {
  const auto with_image = [&] {
    return sandbox::NewSandbox{session_id, request.settings, image.acquire(store, {}), image.stores,
                               request.factory_settings};
  };
  if (goal == Goal::created) {
    return sandbox::try_create(store, with_image());
  }
  sandbox::NewSupervisor supervisor = sandbox::spawn_supervisor();
  auto started = sandbox::try_run(store, with_image(), sandbox::detached, std::move(supervisor));
  return started ? std::optional(std::move(started->handle)) : std::nullopt;
}

bool has_labels(const sandbox::Handle& handle, const SandboxConfig::Labels& wanted) {
  return std::ranges::includes(handle.record().settings.labels, wanted);
}

/// The host program may change its directory later.
SandboxConfig with_absolute_paths(SandboxConfig config) {
  std::error_code deleted;
  sandbox::make_paths_absolute(std::filesystem::current_path(deleted), config);
  return config;
}

}  // namespace

struct SandboxFactory::Impl {
  Impl(const SandboxConfig& chosen, const sandbox::Settings& checked)
      : config(chosen), settings(compared_part(checked)), store(chosen.root) {}

  [[nodiscard]] Sandbox find_or_make(const std::string& session_id, std::optional<int> host_port,
                                     const Overrides& overrides, Goal goal) const {
    SandboxConfig wanted = config;
    if (overrides) {
      overrides(wanted);
    }
    const sandbox::Store home = wanted.root == config.root ? store : sandbox::Store(wanted.root);
    sandbox::check_session_id(session_id);
    const sandbox::SandboxRequest request{sandbox::make_settings(wanted, host_port),
                                          wanted.platform,
                                          overrides ? std::optional(settings) : std::nullopt};
    const build::ImageSource image(wanted, request.settings);
    // Others may create or remove the session's sandbox between any two steps.
    while (true) {
      const auto existing = sandbox::Handle::try_find_session(home, session_id);
      const auto handle = existing ? existing : try_make(home, session_id, image, request, goal);
      if (existing ? reuse(*existing, request, goal) : handle.has_value()) {
        known->add(*handle);
        return existing ? Core::wrap(*handle, known) : Core::wrap_new(*handle, known);
      }
    }
  }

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
      instance = new SandboxFactory(unwrap(open(*config)));
    }
    return *instance;
  });
}

Result<SandboxFactory> SandboxFactory::open(const SandboxConfig& config) {
  return guarded([&] {
    const sandbox::Settings settings = sandbox::make_settings(config);
    const build::ImageSource image(config, settings);
    auto impl = std::make_shared<Impl>(with_absolute_paths(config), settings);
    (void)image.acquire(impl->store, {});
    return SandboxFactory(std::move(impl));
  });
}

const SandboxConfig& SandboxFactory::config() const noexcept {
  return impl_->config;
}

const std::string& SandboxFactory::store_root() const noexcept {
  return impl_->store.directory().path();
}

Result<Sandbox> SandboxFactory::run(const std::string& session_id, std::optional<int> host_port,
                                    const Overrides& overrides) const {
  return guarded(
      [&] { return impl_->find_or_make(session_id, host_port, overrides, Goal::running); });
}

Result<Sandbox> SandboxFactory::create(const std::string& session_id, std::optional<int> host_port,
                                       const Overrides& overrides) const {
  return guarded(
      [&] { return impl_->find_or_make(session_id, host_port, overrides, Goal::created); });
}

Result<std::optional<Sandbox>> SandboxFactory::get(const std::string& id) const {
  return guarded([&] {
    const sandbox::Store store = impl_->known->store_of(id).value_or(impl_->store);
    std::optional<Sandbox> found;
    if (auto record = store.try_find(id)) {
      if (sandbox::Handle handle(store, std::move(*record));
          handle.try_state() && claims::try_keep(handle)) {
        found = Core::wrap(std::move(handle), impl_->known);
      }
    }
    return found;
  });
}

Result<void> SandboxFactory::remove(const std::string& session_id, bool purge) const {
  return guarded([&] {
    const sandbox::Store store = impl_->known->store_of(session_id).value_or(impl_->store);
    const auto handle = sandbox::Handle::try_find_session(store, session_id);
    const auto timeout = handle ? stop_timeout_of(handle->record()) : default_stop_timeout;
    if (purge) {
      return agent::remove_workspace(store, session_id, true, timeout);
    }
    if (!handle) {
      fail(ErrorCode::not_found, "there is no session {}", quote(session_id));
    }
    handle->remove(true, timeout);
  });
}

Result<std::vector<Sandbox>> SandboxFactory::list(bool all,
                                                  const SandboxConfig::Labels& labels) const {
  return guarded([&] {
    std::vector<Sandbox> sandboxes;
    for (sandbox::Handle& handle :
         all ? sandbox::Handle::list(impl_->store) : impl_->known->list()) {
      // One that has a supervisor cannot be waiting for its removal.
      const auto directory = handle.store().try_open(handle.record().id);
      if (directory && has_labels(handle, labels) &&
          (directory->has_supervisor() || handle.try_state())) {
        sandboxes.push_back(Core::wrap(std::move(handle), impl_->known));
      }
    }
    return sandboxes;
  });
}

}  // namespace hutch
