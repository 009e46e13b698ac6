#pragma once

#include <optional>

#include "runtime/build/step_runner.hpp"

namespace hutch::sandbox {

/// Puts environments on images. A step that was taken on the same image before is not taken again.
class Builder {
 public:
  explicit Builder(BuildContext context);

  /// Pulls or builds the base if the request allows and needs that.
  [[nodiscard]] images::PinnedImage build(const images::Request& base,
                                          const Environment& environment);

  /// As `images::Store::pull`, which cannot make the recipe that needs sandboxes.
  images::NamedImage pull(const images::PullJob& job);

 private:
  [[nodiscard]] images::PinnedImage acquire(const images::Request& request);
  [[nodiscard]] images::PinnedImage build_agent(images::Request request, bool use_cache);
  [[nodiscard]] images::Image take_steps(images::Image image, const Environment& steps,
                                         bool use_cache);
  const Provisions& provisions();

  BuildContext context_;
  images::Store images_;
  /// Not before a step has to run.
  std::optional<Provisions> provisions_;
};

/// Where the image of a config comes from.
struct ImageSource {
  images::Request request;
  std::vector<std::string> stores;
  /// These are built on that image, unless the store has the result already.
  Environment environment;
  std::string userns;

  ImageSource(const SandboxConfig& config, const Settings& settings);
  [[nodiscard]] images::PinnedImage acquire(const Store& store, const BuildOptions& options) const;
};

}  // namespace hutch::sandbox
