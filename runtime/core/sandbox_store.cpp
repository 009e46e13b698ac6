#include "hutch/sandbox_store.hpp"

#include "base/interrupt.hpp"
#include "base/result.hpp"
#include "runtime/build/builder.hpp"
#include "runtime/cgroup/limits.hpp"
#include "runtime/cgroup/usage.hpp"
#include "runtime/core/counters.hpp"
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

/// Returns `std::nullopt` unless the sandbox is running.
std::optional<SandboxStats> read_stats(const sandbox::Handle& handle) {
  const auto directory = handle.store().try_open(handle.record().id);
  const auto record =
      directory && directory->try_connect() ? directory->try_read_record() : std::nullopt;
  if (!record || record->damaged) {
    return std::nullopt;
  }
  cgroup::require_cgroups(record->cgroups, "measuring a sandbox");
  const cgroup::Usage usage = cgroup::read_usage(record->cgroups);
  SandboxStats stats{.id = record->id,
                     .name = record->name,
                     .cpu_usage_usec = usage.cpu_microseconds,
                     .memory_bytes = usage.memory_bytes,
                     .memory_limit = record->settings.limits.memory,
                     .pids = usage.pids,
                     .pids_limit = record->settings.limits.pids};
  sandbox::add_counters(*record, directory->read_state(), stats);
  return stats;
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

Result<std::vector<SandboxStats>> SandboxStore::stats(const std::vector<Sandbox>& sandboxes,
                                                      std::chrono::milliseconds interval) {
  return guarded([&] {
    if (interval.count() <= 0) {
      fail(ErrorCode::invalid_argument, "the interval must be more than 0");
    }
    const auto start = std::chrono::steady_clock::now();
    std::map<std::string, std::int64_t> used_before;
    for (const Sandbox& sandbox : sandboxes) {
      if (const auto first = read_stats(Core::handle_of(sandbox))) {
        used_before[first->id] = first->cpu_usage_usec;
      }
    }
    wait_interruptibly({}, interval);
    const std::chrono::duration<double, std::micro> elapsed =
        std::chrono::steady_clock::now() - start;
    std::vector<SandboxStats> readings;
    for (const Sandbox& sandbox : sandboxes) {
      if (auto second = read_stats(Core::handle_of(sandbox))) {
        // A restart in between sets the counter back.
        const auto used =
            std::max<std::int64_t>(second->cpu_usage_usec - used_before[second->id], 0);
        second->cpu_percent = 100 * static_cast<double>(used) / elapsed.count();
        readings.push_back(std::move(*second));
      }
    }
    return readings;
  });
}

Result<SandboxStats> Sandbox::stats(std::chrono::milliseconds interval) const {
  return guarded([&] {
    impl_->handle.current_record().require_intact();
    (void)impl_->handle.running_state();
    const std::vector<SandboxStats> readings = unwrap(SandboxStore::stats({*this}, interval));
    if (readings.empty()) {
      impl_->handle.fail_not_running();
    }
    return readings.front();
  });
}

}  // namespace hutch
