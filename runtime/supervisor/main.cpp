#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/helper.hpp"
#include "runtime/container/children.hpp"
#include "runtime/supervisor/bridge_access.hpp"
#include "runtime/supervisor/copies.hpp"
#include "runtime/supervisor/supervisor.hpp"

namespace hutch::sandbox {
namespace {

void reset_inherited_state(const Channel& starter) {
  container::close_all_except({starter.fd()});
  check(::fcntl(starter.fd().get(), F_SETFD, FD_CLOEXEC), "keep the channel to ourselves");
  check(::chdir("/"), "leave the caller's directory");
  ::umask(0);
  (void)std::signal(SIGPIPE, SIG_IGN);
  ::prctl(PR_SET_NAME, "hutch-supervisor");
  // Our children enter the sandbox, whose processes must not be able to inspect them.
  check(::prctl(PR_SET_DUMPABLE, 0), "become non-dumpable");
  raise_descriptor_limit();
}

/// The starter reaps the parent at once, so a starter that runs for long collects no zombies.
void daemonize() {
  if (check(::fork(), "create the supervisor") > 0) {
    ::_exit(EXIT_SUCCESS);
  }
}

void supervise(Message message, Channel& starter, Fd debug_log) {
  const auto request = message.as<protocol::Start>();
  // If we fail, the starter keeps the lock and cleans up. So it is released only on success.
  Fd lock = message.take_fd();
  if (!request.stays_child) {
    daemonize();
  }
  Supervisor supervisor(request.location, Channel(duplicate(starter.fd()), "the starter"),
                        std::move(debug_log));
  supervisor.start(request, message);
  (void)FileLock(std::move(lock));
  starter = Channel(Fd(), "nobody");
  supervisor.serve();
}

}  // namespace
}  // namespace hutch::sandbox

int main() {
  using namespace hutch;
  Channel starter(Fd(helper_channel_fd), "the starter");
  try {
    sandbox::reset_inherited_state(starter);
    Message message = starter.receive();
    Fd debug_log;
    if (message.is<sandbox::protocol::Debug>()) {
      debug_log = message.take_fd();
      set_debug_output(debug_log);
      HUTCH_DEBUG("ready for a request");
      message = starter.receive();
    }
    if (message.is<sandbox::protocol::Mount>()) {
      const FileLock lock(message.take_fd());
      sandbox::daemonize();
      sandbox::serve_stopped_sandbox(message.as<sandbox::protocol::Mount>().location, starter);
    } else if (message.is<sandbox::protocol::ServeBridges>()) {
      sandbox::daemonize();
      sandbox::serve_bridges(starter);
    } else {
      sandbox::supervise(std::move(message), starter, std::move(debug_log));
    }
    return EXIT_SUCCESS;
  } catch (const std::exception&) {
    starter.send_error(current_error());
    return EXIT_FAILURE;
  }
}
