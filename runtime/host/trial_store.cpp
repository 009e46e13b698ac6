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

constexpr const char* image_name = "trial";
constexpr const char* program = "hutch-payload";

void make_image(const StoreDirectory& store, const std::string& directory) {
  replace_file(ensure_directory(current_directory, directory, 0755), program,
               read_file(current_directory, helper_path(program), SIZE_MAX), Durability::cached,
               0755);
  const images::Store images(store, {});
  const Fd empty_tar = make_memory_file("tar", std::string(1024, '\0'));
  const images::NamedImage empty =
      images.import_rootfs(proc_path(empty_tar), {"empty"}, images::Verbosity::silent);
  images.commit({.image_name = image_name, .base = empty.id, .upper = directory},
                images::Verbosity::silent);
}

void require_success(const sandbox::Started& sandbox, std::string_view otherwise) {
  if (const int code = sandbox.command.receive_status().code; code != 0) {
    fail(ErrorCode::unsupported, "{} (status {})", otherwise, code);
  }
}

}  // namespace

TrialStore::TrialStore(const std::string& scratch, bool with_user_namespace)
    : store_(scratch + "/store"), with_user_namespace_(with_user_namespace) {
  make_image(store_.directory(), scratch + "/image");
}

TrialStore::~TrialStore() {
  try {
    empty_store(store_.directory());
  } catch (const std::exception&) {
    // The sandboxes end with this process, and the files with the scratch directory.
  }
}

cgroup::Paths TrialStore::try_sandbox() const {
  const sandbox::Started sandbox = start(payload::nothing, {});
  require_success(sandbox, "a program that does nothing failed in a sandbox");
  return sandbox.handle.record().cgroups;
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
  config.pull = "never";
  config.default_command = fmt::format("/{} {}", program, task);
  config.userns = with_user_namespace_ ? "" : "host";
  config.auto_remove = true;
  config.remove_on_exit = true;
  const sandbox::Settings settings = sandbox::make_settings(config);
  return sandbox::try_create(store_, "", settings, {config, settings}, {}).value();
}

}  // namespace hutch::host
