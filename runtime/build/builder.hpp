#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hutch/build.hpp"
#include "images/store.hpp"
#include "runtime/build/download_settings.hpp"
#include "runtime/config/build_steps.hpp"
#include "runtime/sandbox/state/store.hpp"

namespace hutch::build {

/// The stores and options of a build.
struct BuildContext {
  sandbox::Store store;
  std::vector<std::string> image_stores;
  /// The config's `userns`, without which some hosts cannot start any sandbox.
  std::string userns;
  BuildOptions options;
  /// The config's `platform`, without which the steps of a 32-bit image cannot run.
  std::string platform;

  [[nodiscard]] images::Store open_images() const { return {store.directory(), image_stores}; }
  void print(std::string_view line) const;
};

/// Runs `step` in a sandbox of `parent`, and returns the id of the image that it makes of that.
images::Digest run_step(const BuildContext& context, const DownloadSettings& downloads,
                        const images::Image& parent, const sandbox::BuildStep& step);

/// Builds environments on images. A step that has run on the same image before comes from the
/// cache.
class Builder {
 public:
  explicit Builder(BuildContext context);

  /// Pulls or builds the base if the request allows and needs that.
  [[nodiscard]] images::PinnedImage build(const images::Request& base,
                                          const sandbox::Environment& environment);

  /// As `images::Store::pull`, but it can also build `hutch:agent`, which needs sandboxes.
  images::NamedImage pull(const images::PullJob& job);

 private:
  [[nodiscard]] images::PinnedImage acquire(const images::Request& request);
  [[nodiscard]] images::PinnedImage build_agent(images::Request request, bool use_cache);
  [[nodiscard]] images::Image run_steps(images::Image image, const sandbox::Environment& steps,
                                        bool use_cache);
  const DownloadSettings& downloads();

  BuildContext context_;
  images::Store images_;
  /// This is computed only when a step has to run.
  std::optional<DownloadSettings> downloads_;
};

/// Where the image of a config comes from.
struct ImageSource {
  images::Request request;
  std::vector<std::string> stores;
  /// These steps are built on that image, unless the store has the result already.
  sandbox::Environment environment;
  std::string userns;

  ImageSource(const SandboxConfig& config, const sandbox::Settings& settings);
  [[nodiscard]] images::PinnedImage acquire(const sandbox::Store& store,
                                            const BuildOptions& options) const;
};

}  // namespace hutch::build
