#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/spawn.hpp"
#include "images/store.hpp"
#include "runtime/sandbox/client/handle.hpp"
#include "runtime/sandbox/client/remote_command.hpp"

namespace hutch::sandbox {

/// The options of a start that attaches to none of the command's streams.
inline constexpr AttachOptions detached{.out = Output::null, .err = Output::null};

/// A supervisor that is waiting for its first request.
struct NewSupervisor {
  Channel channel;
  Child process;
};
/// Rootless, it runs in `user_namespace` if that is given, and otherwise in a new one.
NewSupervisor spawn_supervisor(BorrowedFd user_namespace = {});

/// The inputs of a new sandbox. Its image is in a store already, so a start never pulls or builds.
struct NewSandbox {
  /// If this is empty, the first digits of the id become the name.
  std::string name;
  Settings settings;
  images::PinnedImage image;
  std::vector<std::string> image_stores;
  /// See `Record`.
  std::optional<Settings> factory_settings;
  /// A build's step writes to its layer even where the image asks for a volume.
  bool with_image_volumes = true;
};

struct Started {
  Handle handle;
  RemoteCommand command;
};

// These three return `std::nullopt` if the name is taken. A failure leaves nothing behind.

std::optional<Handle> try_create(const Store& store, NewSandbox wanted);

/// Creates a sandbox and starts it. A `supervisor` that is spawned early gets ready meanwhile.
std::optional<Started> try_run(const Store& store, NewSandbox wanted,
                               const AttachOptions& attach = detached,
                               NewSupervisor supervisor = spawn_supervisor());

/// Puts files in a new sandbox that has yet to start.
using PopulateFiles = std::function<void(const Directory&, const Record&)>;

/// As `try_run`, with the image and settings of `model`. A process that is killed before `populate`
/// has returned leaves nothing behind either.
std::optional<Started> try_run_like(const Store& store, const std::string& name, Record model,
                                    const PopulateFiles& populate);

/// Creates the sandbox that `record` describes, which comes from another store. A fork gets new
/// ids, and its whole time to live.
std::optional<Handle> try_adopt(const Store& store, Record record, bool is_fork,
                                const PopulateFiles& populate);

/// Returns `std::nullopt` if it was running already.
std::optional<RemoteCommand> start(const Handle& sandbox, const AttachOptions& attach = detached);
/// Returns `std::nullopt` if another call has started it first. No lock is held while it stops.
std::optional<RemoteCommand> restart(const Handle& sandbox, const protocol::Stop& stop);

protocol::Location locate(const Store& store, const Record& record);

}  // namespace hutch::sandbox
