#include "hutch/host.hpp"

#include <unistd.h>

#include <csignal>

#include "base/error.hpp"
#include "base/result.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/prompt.hpp"
#include "runtime/cli/verbs.hpp"

namespace hutch::cli {
namespace {

/// Blocks the signals that would end this process, for as long as it lives.
class DeferredTermination {
 public:
  DeferredTermination() {
    sigset_t signals;
    ::sigemptyset(&signals);
    for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {
      ::sigaddset(&signals, signal);
    }
    ::sigprocmask(SIG_BLOCK, &signals, &before_);
  }
  DeferredTermination(const DeferredTermination&) = delete;
  DeferredTermination& operator=(const DeferredTermination&) = delete;
  ~DeferredTermination() { ::sigprocmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

HostReport examine_to_the_end(const std::string& root) {
  const DeferredTermination until_the_trials_are_cleared_away;
  return unwrap(examine_host(root));
}

}  // namespace

int doctor(CommandLine& line) {
  bool json = false;
  line.flag("--json", json, "Print JSON");
  line.footer("The exit status is 1 if sandboxes cannot run.");
  line.parse();
  const HostReport report = examine_to_the_end(line.global().root);
  print(json ? report.json : report.text);
  return report.can_run_sandboxes ? 0 : 1;
}

int reset(CommandLine& line) {
  bool force = false;
  line.flag("-f,--force", force, "Do not ask, even on a terminal");
  line.parse();
  const StoreLocation store = unwrap(locate_store(line.global().root));
  if (!store.exists) {
    note(fmt::format("there is no store in {}, so nothing was deleted", quote(store.path)));
    return 0;
  }
  if (!force && ::isatty(STDIN_FILENO) == 1 &&
      !user_agrees(fmt::format("Delete the sandboxes, images, volumes, workspaces, artifacts, "
                               "memory stores and vaults in {}?",
                               quote(store.path)))) {
    fail(ErrorCode::failed, "nothing was deleted");
  }
  unwrap(reset_store(line.global().root));
  return 0;
}

}  // namespace hutch::cli
