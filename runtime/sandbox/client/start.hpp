#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/spawn.hpp"
#include "hutch/config.hpp"
#include "images/store.hpp"
#include "runtime/config/build_steps.hpp"
#include "runtime/sandbox/client/handle.hpp"
#include "runtime/sandbox/client/remote_command.hpp"

namespace hutch::sandbox {

/// What the starter wants of the sandbox's own command.
struct Attachment {
  protocol::StreamOptions wiring;
  TerminalSize terminal_size;
  /// The starter will not outlive the sandbox, so the supervisor can stay its child and save a
  /// fork.
  bool starter_ends_first = false;
};

/// Where a sandbox's image comes from.
struct ImageSource {
  images::Request request;
  std::vector<std::string> stores;
  /// Built on that image, unless the store has it so already.
  Environment environment;
  std::string userns;

  ImageSource(const SandboxConfig& config, const Settings& settings);
  [[nodiscard]] images::PinnedImage acquire(const Store& store) const;
};

struct Started {
  Handle handle;
  RemoteCommand command;
};

/// Creates a sandbox and starts it. Nothing if the name is taken, and an empty name means the start
/// of its id. A failure leaves nothing behind.
std::optional<Started> try_create(const Store& store, const std::string& name,
                                  const Settings& settings, const ImageSource& image,
                                  const Attachment& attachment,
                                  const std::optional<Settings>& factory_settings = {});

/// Puts files in a new sandbox that has yet to start.
using Filler = std::function<void(const Directory&, const Record&)>;
/// Likewise, with the image and settings of `model`. Being killed before `fill` has returned leaves
/// nothing behind either.
std::optional<Started> try_create_like(const Store& store, const std::string& name, Record model,
                                       const Filler& fill);

/// Nothing if it was running already.
std::optional<RemoteCommand> start(const Handle& sandbox, const Attachment& attachment);

/// A supervisor that has not been told yet what to do.
struct NewSupervisor {
  Channel channel;
  Child process;
};
NewSupervisor spawn_supervisor();

protocol::Location locate(const Store& store, const Record& record);

}  // namespace hutch::sandbox
