#include "runtime/cli/host_verbs.hpp"

#include <unistd.h>

#include <array>
#include <csignal>

#include "base/error.hpp"
#include "base/io.hpp"
#include "base/text.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/host/examine.hpp"
#include "runtime/host/reset.hpp"

namespace hutch::cli {
namespace {

/// A request to end this process waits until this goes.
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

host::Report examine_to_the_end(const std::string& root) {
  const DeferredTermination until_the_trials_are_cleared_away;
  return host::examine(root);
}

bool user_agrees(std::string_view question) {
  write_all(standard_error, fmt::format("{} [y/N] ", question));
  std::array<char, 256> line{};
  const std::string answer = to_lower(trim({line.data(), read_some(standard_input, line)}));
  return answer == "y" || answer == "yes";
}

}  // namespace

int doctor(CommandLine& line) {
  bool json = false;
  line.flag("--json", json, "Print JSON");
  line.footer("The exit status is 1 if sandboxes cannot run.");
  line.parse();
  const host::Report report = examine_to_the_end(line.global().root);
  print(json ? to_json(report) : to_text(report));
  return report.can_run_sandboxes ? 0 : 1;
}

int reset(CommandLine& line) {
  bool force = false;
  line.flag("-f,--force", force, "Do not ask, even on a terminal");
  line.parse();
  const std::string path = StoreDirectory::choose_path(line.global().root);
  const auto store = StoreDirectory::try_open(path);
  if (!store) {
    note(fmt::format("there is no store in {}, so nothing was deleted", quote(path)));
    return 0;
  }
  if (!force && ::isatty(STDIN_FILENO) == 1 &&
      !user_agrees(fmt::format(
          "Delete the sandboxes, images, workspaces, artifacts, memory stores and vaults in {}?",
          quote(store->path())))) {
    fail(ErrorCode::failed, "nothing was deleted");
  }
  host::empty_store(*store);
  // It stays if it is a mount point or a link, or if its parent is not ours.
  ::rmdir(path.c_str());
  return 0;
}

}  // namespace hutch::cli
