#pragma once

#include <optional>

#include "runtime/build/step_runner.hpp"

namespace hutch::sandbox {

/// Builds environments on images. A step that has run on the same image before comes from the
/// cache.
class Builder {
 public:
  explicit Builder(BuildContext context);

  /// Pulls or builds the base if the request allows and needs that.
  [[nodiscard]] images::PinnedImage build(const images::Request& base,
                                          const Environment& environment);

  /// As `images::Store::pull`, but it can also build `hutch:agent`, which needs sandboxes.
  images::NamedImage pull(const images::PullJob& job);

 private:
  [[nodiscard]] images::PinnedImage acquire(const images::Request& request);
  [[nodiscard]] images::PinnedImage build_agent(images::Request request, bool use_cache);
  [[nodiscard]] images::Image run_steps(images::Image image, const Environment& steps,
                                        bool use_cache);
  const Provisions& provisions();

  BuildContext context_;
  images::Store images_;
  /// This is computed only when a step has to run.
  std::optional<Provisions> provisions_;
};

/// Where the image of a config comes from.
struct ImageSource {
  images::Request request;
  std::vector<std::string> stores;
  /// These steps are built on that image, unless the store has the result already.
  Environment environment;
  std::string userns;

  ImageSource(const SandboxConfig& config, const Settings& settings);
  [[nodiscard]] images::PinnedImage acquire(const Store& store, const BuildOptions& options) const;
};

}  // namespace hutch::sandbox
