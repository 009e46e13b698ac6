#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hutch/process.hpp"
#include "netns/ports/port.hpp"
#include "runtime/config/settings.hpp"
#include "runtime/copy/halves.hpp"
#include "runtime/spec/spec.hpp"

// The messages between clients and a supervisor. Each request has a connection to itself, and any
// answer may be an error instead.
namespace hutch::sandbox::protocol {

/// A supervisor rejects an unknown request, but ignores an unknown key. So raise this version with
/// each key that changes what a request means.
inline constexpr int version = 4;

/// Which of a command's streams the client wants.
struct StreamOptions {
  bool in = false;
  bool out = false;
  Output err = Output::null;
  /// The end of the client's input is not passed on.
  bool keeps_input_open = false;
};

struct Location {
  std::string store;
  std::string id;
  /// The image's layers, lowest first. A supervisor also gets the shared layers above them.
  std::vector<std::string> layers;
  bool user_attributes = false;
  bool has_layered_workspace = false;
};

/// May come before any request, with the descriptor to log that request's stages to. Not answered.
struct Debug {
  static constexpr std::string_view name = "debug";
};

// A new supervisor's first request is one of the next two, with the sandbox's lock.

/// Also carries the init program, and if they are needed the gateway's and the channel to a helper
/// for networks. Answered as `Exec` is.
struct Start {
  static constexpr std::string_view name = "start";
  Location location;
  StreamOptions streams;
  TerminalSize terminal_size;
  /// The starter's variables that name the host's certificate authorities.
  std::vector<std::string> gateway_environment;
  /// If this is false, the supervisor forks and the starter reaps the parent.
  bool stays_child = false;
};

/// Mounts the files of a sandbox that is not running, and serves copies until the last has ended.
/// Each client, the starter included, is told `Done` when it may send its copy request, or `Stop`.
struct Mount {
  static constexpr std::string_view name = "serve-copies";
  Location location;
};

/// Makes a new supervisor the helper of `BridgeAccess` instead. Not answered.
struct ServeBridges {
  static constexpr std::string_view name = "serve-bridges";
};

/// Answered by `Started` and later `Exited`. In between, the client may send `Signal` and `Resize`.
struct Exec {
  static constexpr std::string_view name = "exec";
  /// Its variables add to the sandbox's, and an empty directory or user means the sandbox's.
  spec::Process process;
  StreamOptions streams;
  std::optional<std::chrono::milliseconds> timeout;
  /// If this is true, closing the connection kills the command as a timeout does.
  bool ends_with_client = false;
};

/// As `Exec`, for a command of `PreparedCommands`, whose status the supervisor then records.
struct StartPrepared {
  static constexpr std::string_view name = "start-prepared";
  std::string id;
  Exec command;
};

/// Joins the sandbox's own command, or its next run if it is restarting. Answered as `Exec` is.
struct Attach {
  static constexpr std::string_view name = "attach";
  StreamOptions streams;
};

/// Leaves the connection's command with its input open. The supervisor then hangs up.
struct Detach {
  static constexpr std::string_view name = "detach";
};

/// Carries a socket for each requested stream, in the order stdin, stdout, stderr.
struct Started {
  static constexpr std::string_view name = "started";
  /// Set only in the answer to `Exec`.
  pid_t pid = 0;
};

struct Exited {
  static constexpr std::string_view name = "exited";
  ExitStatus status;
  /// The last `Stop` was for a restart, so this is not how it finally ends.
  bool restarts = false;
  /// Set if the sandbox's files or its state could not be saved. It says what that means, and why.
  std::string sync_error;
};

/// Not answered.
struct Signal {
  static constexpr std::string_view name = "signal";
  int number = 0;
  /// Signals the command's process group, as a terminal does for Ctrl-C.
  bool to_group = false;
  /// Signals every process that an `Exec`'s command started. This works after `Exited` too.
  bool to_all = false;
};

/// Not answered.
struct Resize {
  static constexpr std::string_view name = "resize";
  TerminalSize size;
};

/// Answered by `Exited`, once the run's cgroups and namespaces are gone. So are the ports, unless
/// the sandbox is restarting.
struct Wait {
  static constexpr std::string_view name = "wait";
};

/// Sends a signal, and SIGKILL after `timeout`. No restart by policy follows. Answered as `Wait`
/// is.
struct Stop {
  static constexpr std::string_view name = "stop";
  std::chrono::milliseconds timeout{0};
  /// The client will start the sandbox again, so `auto_remove` does not apply. A later `Stop`
  /// without this cancels that.
  bool restarts = false;
  /// 0 means the sandbox's stop signal.
  int signal = 0;
  /// No user asked for the stop, so it does not keep the sandbox from starting at the next boot.
  bool by_host = false;
  /// The client will remove the sandbox, and hang up when it has. So its own files need no sync.
  bool removes = false;
  /// Its anonymous volumes go too, unless another sandbox uses them.
  bool removes_volumes = false;
};

/// Publishes a port until the sandbox stops, unless that guest port is published already.
/// Answered by a `Publish` with the port in use.
struct Publish {
  static constexpr std::string_view name = "publish";
  netns::Port port;
  /// One that is published already will do only if it has the address and the host port asked for.
  bool is_exact = false;
};

/// Keeps the sandbox from being idle while this connection is open. Not answered.
struct StayAwake {
  static constexpr std::string_view name = "stay-awake";
};

/// Answered by `Idle`, or by an error once `timeout` has passed.
struct WaitUntilIdle {
  static constexpr std::string_view name = "wait-until-idle";
  IdleCondition condition;
  std::chrono::milliseconds timeout{0};
};

struct Idle {
  static constexpr std::string_view name = "idle";
  /// The pids of the commands that still have a process.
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

/// Does nothing unless that command is running on a terminal.
struct ResizePrepared {
  static constexpr std::string_view name = "resize-prepared";
  std::string id;
  TerminalSize size;
};

struct Pause {
  static constexpr std::string_view name = "pause";
};

struct Unpause {
  static constexpr std::string_view name = "unpause";
};

/// Keeps the sandbox's files from changing while this connection is open. The answer waits for
/// running copies into the sandbox, and later ones wait for the hold. If the sandbox has to be
/// thawed sooner, an error follows.
struct Hold {
  static constexpr std::string_view name = "hold";
  /// Also freezes the sandbox, if it has cgroups.
  bool freeze = true;
};

struct Update {
  static constexpr std::string_view name = "change-settings";
  Change change;
};

/// Changes the name in the record. It carries the sandbox's lock, which so outlives the client.
struct Rename {
  static constexpr std::string_view name = "rename";
  std::string session_id;
};

/// Comes with the gateway's program, and rootless with the channel to a helper for networks.
struct ChangeMembership {
  static constexpr std::string_view name = "change-membership";
  MembershipChange change;
  /// As in `Start`.
  std::vector<std::string> gateway_environment;
};

/// An `Update` that may give the sandbox a network. It comes with the gateway's program.
struct ChangeNetwork {
  static constexpr std::string_view name = "change-network";
  Change change;
  /// Replaces the record's, if the change allows package managers.
  std::optional<std::string> host_mirrors;
  /// As in `Start`.
  std::vector<std::string> gateway_environment;
};

/// Closes the host's ports that lead to the guest port of `port`.
struct Unpublish {
  static constexpr std::string_view name = "unpublish";
  netns::Port port;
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
