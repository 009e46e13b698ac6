#include "runtime/host/trial_store.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/helper.hpp"
#include "base/io.hpp"
#include "runtime/cgroup/usage.hpp"
#include "runtime/host/payload.hpp"
#include "runtime/host/reset.hpp"

namespace hutch::host {
namespace {

constexpr const char* store_path = "/store";
constexpr const char* image_name = "trial";
constexpr const char* program = "hutch-payload";

void make_image(const StoreDirectory& store, const std::string& directory) {
  replace_file(ensure_directory(current_directory, directory, 0755), program,
               read_file(current_directory, helper_path(program), SIZE_MAX), Durability::cached,
               0755);
  const images::Store images(store, {});
  const Fd empty_tar = make_memory_file("tar", std::string(1024, '\0'));
  const images::NamedImage empty =
      images.import_rootfs(proc_path(empty_tar), {"empty"}, Verbosity::silent);
  images.commit({.image_name = image_name, .base = empty.id, .upper = directory},
                Verbosity::silent);
}

void require_success(const sandbox::Started& sandbox, std::string_view otherwise) {
  if (const int code = sandbox.command.receive_status().code; code != 0) {
    fail(ErrorCode::unsupported, "{} (status {})", otherwise, code);
  }
}

}  // namespace

TrialStore::TrialStore(const std::string& scratch, std::string userns)
    : scratch_(scratch), store_(scratch + store_path), userns_(std::move(userns)) {}

void TrialStore::remove(const std::string& scratch) {
  const auto top = StoreDirectory::try_open(scratch + store_path);
  if (!top) {
    return;
  }
  // A start that hangs keeps its sandbox's lock until the processes that it waits for have ended.
  const sandbox::Store store(top->path());
  for (const std::string& id : store.ids()) {
    const auto directory = store.try_open(id);
    const auto record = directory ? directory->try_read_record() : std::nullopt;
    if (record && !record->cgroups.unified.empty()) {
      try {
        write_setting(current_directory, record->cgroups.unified + "/cgroup.kill", "1");
      } catch (const Error&) {
        // It has no cgroup yet, or none any more.
      }
    }
  }
  empty_store(*top);
}

void TrialStore::try_sandbox() const {
  make_image(store_.directory(), scratch_ + "/image");
  require_success(start(payload::nothing, {}), "a program that does nothing failed in a sandbox");
}

void TrialStore::try_delegated_cgroup() const {
  if (start(payload::nothing, {}).handle.record().cgroups.unified.empty()) {
    fail(ErrorCode::unsupported, "no cgroup is delegated to this user");
  }
}

/// It stops short of the limit, since a kill for want of memory would alarm the host's monitoring.
void TrialStore::try_memory_limit() const {
  const sandbox::Started sandbox = start(payload::idle, {.mem_limit = "64m"});
  if (cgroup::read_usage(sandbox.handle.record().cgroups).memory_bytes == 0) {
    fail(ErrorCode::unsupported, "a sandbox's memory is not counted against its limit");
  }
}

void TrialStore::try_cpu_limit() const {
  const auto began = std::chrono::steady_clock::now();
  require_success(start(payload::spin, {.cpu_period = 10'000, .cpu_quota = 2'000}),
                  "a program failed under a CPU limit");
  // With a fifth of a core it takes five times as long, less what one clock tick lets it overrun.
  if (std::chrono::steady_clock::now() - began < 2 * payload::spin_time) {
    fail(ErrorCode::unsupported, "a sandbox ran faster than its CPU limit allows");
  }
}

void TrialStore::try_pids_limit() const {
  require_success(start(payload::multiply, {.pids_limit = payload::child_count / 2}),
                  "a sandbox was not held to its limit on pids");
}

void TrialStore::try_freeze() const {
  const sandbox::Started sandbox = start(payload::idle, {});
  sandbox.handle.pause();
  if (sandbox.handle.state().status != sandbox::Status::paused) {
    fail(ErrorCode::unsupported, "a paused sandbox is not frozen");
  }
  sandbox.handle.unpause();
}

sandbox::Started TrialStore::start(const char* task, SandboxConfig config) const {
  config.image_name = image_name;
  config.default_command = fmt::format("/{} {}", program, task);
  config.userns = userns_;
  config.auto_remove = true;
  config.remove_on_exit = true;
  images::PinnedImage image =
      images::Store(store_.directory(), {}).acquire({image_name, images::PullPolicy::never});
  return sandbox::try_run(store_, {"", sandbox::make_settings(config), std::move(image)}).value();
}

}  // namespace hutch::host
