#include "runtime/build/step_sandbox.hpp"

#include <array>
#include <chrono>

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/io.hpp"
#include "base/text.hpp"
#include "images/build_jobs.hpp"
#include "netns/vaults.hpp"
#include "runtime/build/transcript.hpp"
#include "runtime/sandbox/client/consistency.hpp"
#include "runtime/sandbox/client/start.hpp"

namespace hutch::build {
namespace {

sandbox::Handle start_step_sandbox(const BuildContext& context, sandbox::Settings settings,
                                   const images::Image& image, const DownloadSettings& downloads) {
  settings.hostname = "build";
  settings.entrypoint = "";
  settings.isolation.seccomp = sandbox::builtin_seccomp;
  settings.service.health_check.test = {"NONE"};
  settings.remove_on_exit = true;
  // Nothing of such a sandbox is synced. Its layer is, when that is published.
  settings.auto_remove = true;
  settings.egress.gateway_only = true;
  netns::apply({.allow_local_ports = downloads.local_ports}, settings.egress.policy);
  if (!downloads.logins.empty()) {
    settings.egress.policy.vaults.emplace_back(netns::build_vault);
  }
  sandbox::NewSandbox wanted{"build-" + random_hex(sandbox::short_id_length),
                             std::move(settings),
                             {image, context.images.pin()},
                             context.image_stores};
  wanted.with_image_volumes = false;
  return sandbox::try_run(context.store, std::move(wanted)).value().handle;
}

void remove_step_sandbox(const sandbox::Handle& sandbox) {
  // The build may be ending because it was interrupted, which must not cut this short.
  const InterruptCheck* const check = exchange_interrupt_check(nullptr);
  try {
    sandbox.remove(true);
  } catch (const std::exception&) {
    // The sandbox is removed anyway when this process ends.
  }
  exchange_interrupt_check(check);
}

void read_step_output(BorrowedFd output, Transcript& transcript, std::function<void()> when_slow) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point slow_from = Clock::now() + std::chrono::milliseconds(250);
  std::array<char, 16 << 10> buffer;
  for (std::size_t size = 1; size > 0;) {
    throw_if_interrupted();
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(slow_from - Clock::now());
    if (when_slow && left.count() <= 0) {
      std::exchange(when_slow, nullptr)();
    }
    if (pollfd request{output.get(), POLLIN};
        wait_interruptibly({&request, 1}, when_slow ? Timeout(left) : Timeout())) {
      size = read_some(output, buffer);
      transcript.add({buffer.data(), size});
    }
  }
  transcript.finish();
}

}  // namespace

StepSandbox::StepSandbox(const BuildContext& context, sandbox::Settings settings,
                         const images::Image& image, const DownloadSettings& downloads)
    : sandbox_(in_context("starting its sandbox", [&] {
        return start_step_sandbox(context, std::move(settings), image, downloads);
      })) {
  try {
    if (!downloads.logins.empty()) {
      netns::write_build_vaults(sandbox_.directory().fd(), downloads.logins, downloads.authorities);
    }
  } catch (const std::exception&) {
    remove_step_sandbox(sandbox_);
    throw;
  }
}

StepSandbox::~StepSandbox() {
  remove_step_sandbox(sandbox_);
}

void StepSandbox::run(const StepCommand& command, const StepReport& report) const {
  std::vector<std::string> secrets = command.secrets;
  for (const auto& placeholder : sandbox_.record().placeholders) {
    secrets.push_back(placeholder.second);
  }
  Transcript transcript(report.output, secrets);
  const sandbox::RemoteCommand running = sandbox::exec(
      sandbox_, {{.args = command.args, .env = command.env}, {.out = true, .err = Output::merge}});
  read_step_output(running.out, transcript, command.when_slow);

  if (const ExitStatus status = running.receive_status(); status.code != 0) {
    fail(ErrorCode::failed, "it failed with status {}{}{}", status.code,
         status.out_of_memory ? ", out of memory" : "",
         command.repeats_output ? transcript.last_lines() : "");
  }
}

images::Digest StepSandbox::commit(images::BuildWorker& worker, const images::Layers& below,
                                   const std::vector<std::string>& left_out) const {
  // The lock keeps a start or a prune away from the stopped sandbox, and a stop for a restart keeps
  // `auto_remove` from deleting its files.
  const sandbox::Handle::Locked locked = sandbox_.lock();
  sandbox_.stop({.restarts = true});
  const auto added = worker.ask<images::LayerAdded>(
      images::AdoptUpper{below, locked.directory.path() + "/upper",
                         sandbox::mount_points_of(locked.record), left_out});
  // A forced removal does not wait for the lock, and may have deleted some of the files.
  if (!locked.directory.exists()) {
    sandbox_.fail_gone();
  }
  return added.diff_id;
}

}  // namespace hutch::build
