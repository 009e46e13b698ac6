#include <sys/signalfd.h>

#include <csignal>
#include <cstdlib>
#include <span>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/docker/client_command.hpp"
#include "runtime/docker/listener.hpp"
#include "runtime/docker/reaper.hpp"
#include "runtime/docker/server.hpp"

// hutch-serve, which `hutch serve` becomes. Its arguments are NAME=VALUE..., "--" and any command.
namespace hutch::docker {
namespace {

struct Arguments {
  Engine engine;
  std::string socket;
  Timeout idle_timeout;
  std::vector<std::string> command;
};

Arguments read_arguments(std::span<char*> words) {
  Arguments arguments;
  for (; !words.empty() && std::string_view(words.front()) != "--"; words = words.subspan(1)) {
    const Cut parts = cut(words.front(), '=');
    const std::string_view value = parts.after.value_or("");
    if (parts.before == "root") {
      arguments.engine.root = value;
    } else if (parts.before == "image-store") {
      arguments.engine.image_stores.emplace_back(value);
    } else if (parts.before == "socket") {
      arguments.socket = value;
    } else if (parts.before == "idle-timeout") {
      arguments.idle_timeout = parse_duration(value);
    } else if (parts.before == "debug") {
      set_debug_output(standard_error);
    } else {
      fail(ErrorCode::invalid_argument, "this program is for 'hutch serve' to start");
    }
  }
  arguments.command.assign(words.begin() + (words.empty() ? 0 : 1), words.end());
  return arguments;
}

/// Call it only in the server's own process, since a command would inherit both changes.
void prepare_to_serve() {
  (void)std::signal(SIGPIPE, SIG_IGN);
  raise_descriptor_limit();
}

/// Leaves out the signals that we were told to ignore, as by nohup.
Fd watch_termination() {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int number : {SIGTERM, SIGINT, SIGHUP}) {
    if (struct sigaction action{};
        ::sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) {
      ::sigaddset(&signals, number);
    }
  }
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
  return Fd(check(::signalfd(-1, &signals, SFD_CLOEXEC), "watch for signals"));
}

/// `file` is null if the socket is a service manager's. The process must end when this returns,
/// and without its destructors, since a request may still be under way.
int serve(const Arguments& arguments, BorrowedFd listener, SocketFile* file, BorrowedFd stop) {
  static Reaper reaper;
  try {
    Engine engine = arguments.engine;
    engine.reaper = arguments.command.empty() ? nullptr : &reaper;
    static Server server(engine);
    prepare_to_serve();
    server.run(listener, stop, arguments.idle_timeout);
    if (file != nullptr) {
      file->close();
    }
    server.finish();
    reaper.reap(engine);
    return EXIT_SUCCESS;
  } catch (const std::exception&) {
    return cli::report(current_error());
  }
}

int start(const Arguments& arguments) {
  const Fd activated =
      arguments.command.empty() && arguments.socket.empty() ? take_activated_socket() : Fd();
  // A store that cannot be opened is an error now, and not at each request.
  (void)arguments.engine.sandboxes();
  if (!arguments.command.empty()) {
    return run_with_private_socket(arguments.command, [&](SocketFile& file, BorrowedFd stop) {
      return serve(arguments, file.fd(), &file, stop);
    });
  }
  const Fd stop = watch_termination();
  if (!arguments.socket.empty()) {
    SocketFile file(arguments.socket);
    return serve(arguments, file.fd(), &file, stop);
  }
  return serve(arguments, activated, nullptr, stop);
}

}  // namespace
}  // namespace hutch::docker

int main(int argc, char** argv) {
  using namespace hutch;
  try {
    std::_Exit(docker::start(docker::read_arguments({argv + (argc > 0 ? 1 : 0), argv + argc})));
  } catch (const std::exception&) {
    return cli::report(current_error());
  }
}
