#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hutch/process.hpp"
#include "netns/port.hpp"
#include "runtime/config/change.hpp"
#include "runtime/copy/halves.hpp"
#include "runtime/spec/spec.hpp"

// What clients and a supervisor say to each other. Each request has a connection to itself, and
// any answer may be an error instead.
namespace hutch::sandbox::protocol {

/// A supervisor refuses a request that it does not know, but passes over an unknown key. So this
/// goes up with each key that changes what a request means.
inline constexpr int version = 2;

/// Which of a command's streams the client wants.
struct StreamOptions {
  bool in = false;
  bool out = false;
  Output err = Output::null;
};

struct Location {
  std::string store;
  std::string id;
  /// Of the image, lowest first.
  std::vector<std::string> layers;
  bool user_attributes = false;
};

/// May come before any request, with the descriptor to log that request's stages to. Not answered.
struct Debug {
  static constexpr std::string_view name = "debug";
};

// A new supervisor's first request is one of the next two, with the sandbox's lock.

/// Comes with the init program too, and the gateway's if there is a way out. Answered as `Exec` is.
struct Start {
  static constexpr std::string_view name = "start";
  Location location;
  StreamOptions wiring;
  TerminalSize terminal_size;
  /// Those of the starter's variables that say whom the host trusts.
  std::vector<std::string> gateway_environment;
  /// Or else the supervisor forks, and the starter reaps the parent.
  bool stays_child = false;
};

/// Mounts the files of a sandbox that is not running, and serves copies until the last has ended.
/// Each client, the starter included, is told `Done` when it may send its copy request, or `Stop`.
struct Mount {
  static constexpr std::string_view name = "serve-copies";
  Location location;
};

/// Answered by `Started` and later `Exited`. In between, the client may send `Signal` and `Resize`.
struct Exec {
  static constexpr std::string_view name = "exec";
  /// Its variables add to the sandbox's, and an empty directory or user means the sandbox's.
  spec::Process process;
  StreamOptions wiring;
  std::optional<std::chrono::milliseconds> timeout;
  /// The end of the connection is as a timeout. Otherwise the command runs on.
  bool ends_with_client = false;
};

/// Comes with a socket for each stream that the wiring asked for, in their usual order.
struct Started {
  static constexpr std::string_view name = "started";
  /// Of an `Exec`'s command.
  pid_t pid = 0;
};

struct Exited {
  static constexpr std::string_view name = "exited";
  ExitStatus status;
};

/// Not answered.
struct Signal {
  static constexpr std::string_view name = "signal";
  int number = 0;
  /// To the command's whole process group, as a terminal sends Ctrl-C.
  bool to_group = false;
  /// To every process that an `Exec`'s command started. It may be sent after `Exited` too.
  bool to_all = false;
};

/// Not answered.
struct Resize {
  static constexpr std::string_view name = "resize";
  TerminalSize size;
};

/// Answered by `Exited`, once all that the sandbox had on the host is gone.
struct Wait {
  static constexpr std::string_view name = "wait";
};

/// Sends the image's stop signal, and SIGKILL after `grace`. Answered as `Wait` is.
struct Stop {
  static constexpr std::string_view name = "stop";
  std::chrono::milliseconds grace{0};
  /// The client holds the lock and will start the sandbox again, so `auto_remove` does not apply.
  bool restarts = false;
};

/// Publishes a TCP port until the sandbox stops, unless one leads to that guest port already.
/// Answered in kind, with the port that does.
struct Publish {
  static constexpr std::string_view name = "publish";
  netns::Port port;
};

/// Answered by `Idle`, or by an error once `timeout` has passed.
struct WaitUntilIdle {
  static constexpr std::string_view name = "wait-until-idle";
  IdleCondition condition;
  std::chrono::milliseconds timeout{0};
};

struct Idle {
  static constexpr std::string_view name = "idle";
  /// Those of the commands that still have a process.
  std::vector<int> pids;
};

// The rest are answered by `Done`.

struct Done {
  static constexpr std::string_view name = "done";
};

struct Kill {
  static constexpr std::string_view name = "kill";
  int signal = 0;
};

struct Pause {
  static constexpr std::string_view name = "pause";
};

struct Unpause {
  static constexpr std::string_view name = "unpause";
};

/// Keeps the sandbox's files still for as long as this connection lasts: the answer waits for the
/// copies that are coming in, and later ones wait for the hold. If the sandbox has to be thawed
/// sooner, an error follows.
struct Hold {
  static constexpr std::string_view name = "hold";
  /// Also freezes the sandbox, if it has cgroups.
  bool freeze = true;
};

struct Update {
  static constexpr std::string_view name = "change-settings";
  Change change;
};

/// Each comes with the socket for the copy's stream.
struct CopyIn {
  static constexpr std::string_view name = "copy-in";
  copy::Destination destination;
};
struct CopyOut {
  static constexpr std::string_view name = "copy-out";
  copy::Source source;
};

}  // namespace hutch::sandbox::protocol
