#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hutch/config.hpp"
#include "hutch/export.hpp"
#include "hutch/result.hpp"
#include "hutch/sandbox.hpp"

namespace hutch {

/// Edits a copy of the factory's config for one session.
using Overrides = std::function<void(SandboxConfig&)>;

/// Makes sandboxes from one config. Copies refer to the same factory, and every method is
/// thread-safe.
class HUTCH_EXPORT SandboxFactory {
 public:
  /// The process-wide factory. Only the config of the first call that succeeds counts.
  static Result<SandboxFactory> get_instance(const std::optional<SandboxConfig>& config = {});
  /// An independent factory. Checks the config and makes sure that the store has the image.
  static Result<SandboxFactory> open(const SandboxConfig& config);

  /// With the paths of the host made absolute.
  [[nodiscard]] const SandboxConfig& config() const noexcept;
  /// The absolute path of the store that the config's `root` meant when the factory was opened.
  [[nodiscard]] const std::string& store_root() const noexcept;

  /// Starts a sandbox for `session_id`: up to 256 bytes of UTF-8 without control characters.
  /// `host_port` turns networking on and publishes `vnc_port` there; 0 picks a free port.
  ///
  /// A known id gives the existing sandbox, started again if it had stopped. If its image, limits
  /// or policy differ from those asked for, the call fails and names the field.
  Result<Sandbox> run(const std::string& session_id, std::optional<int> host_port = {},
                      const Overrides& overrides = {}) const;

  /// As `run`, but starts nothing. Files can be copied in before `Sandbox::start`.
  Result<Sandbox> create(const std::string& session_id, std::optional<int> host_port = {},
                         const Overrides& overrides = {}) const;

  /// The sandbox with this session id, whatever its settings and status, or else `std::nullopt`.
  /// A container id, or at least its first 12 digits, will do too.
  Result<std::optional<Sandbox>> get(const std::string& id) const;

  /// Stops a session's sandbox and deletes it. `purge` also deletes its workspace, even if
  /// that is all that is left of it.
  Result<void> remove(const std::string& session_id, bool purge = false) const;

  /// The sandboxes that this factory's `run` and `create` returned, and their forks, as far as they
  /// still exist. Or all of the store's. Each must have all of `labels`.
  Result<std::vector<Sandbox>> list(bool all = false,
                                    const SandboxConfig::Labels& labels = {}) const;

 private:
  struct Impl;
  explicit SandboxFactory(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<Impl> impl_;
};

}  // namespace hutch
