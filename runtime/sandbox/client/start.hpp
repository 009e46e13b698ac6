#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/spawn.hpp"
#include "images/store.hpp"
#include "runtime/sandbox/client/handle.hpp"
#include "runtime/sandbox/client/remote_command.hpp"

namespace hutch::sandbox {

/// For a start that wants none of the command's streams.
inline constexpr AttachOptions detached{.out = Output::null, .err = Output::null};

/// A supervisor that has not been told yet what to do.
struct NewSupervisor {
  Channel channel;
  Child process;
};
NewSupervisor spawn_supervisor();

/// What a new sandbox is made of. Its image is in a store already, so no start pulls or builds.
struct NewSandbox {
  /// Empty means the first digits of its id.
  std::string name;
  Settings settings;
  images::PinnedImage image;
  std::vector<std::string> image_stores;
  /// See `Record`.
  std::optional<Settings> factory_settings;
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
using Filler = std::function<void(const Directory&, const Record&)>;

/// As `try_run`, with the image and settings of `model`. A process that is killed before `fill` has
/// returned leaves nothing behind either.
std::optional<Started> try_run_like(const Store& store, const std::string& name, Record model,
                                    const Filler& fill);

/// Returns `std::nullopt` if it was running already.
std::optional<RemoteCommand> start(const Handle& sandbox, const AttachOptions& attach = detached);
void restart(const Handle& sandbox, std::chrono::milliseconds grace);

protocol::Location locate(const Store& store, const Record& record);

}  // namespace hutch::sandbox
