#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hutch/build.hpp"
#include "images/store.hpp"
#include "runtime/build/build_context.hpp"
#include "runtime/build/download_settings.hpp"
#include "runtime/build/step_cache.hpp"
#include "runtime/build/step_report.hpp"
#include "runtime/config/build_steps.hpp"
#include "runtime/sandbox/state/store.hpp"

namespace hutch::build {

images::PullPolicy parse_pull_policy(const std::string& text);
/// Returns absolute paths, since the host program may change its directory later.
std::vector<std::string> image_stores_of(const SandboxConfig& config);

/// Runs `step` in a sandbox of `parent`, and returns the id of the image that it makes of that.
images::Digest run_step(const BuildContext& context, StepCache& cache,
                        const DownloadSettings& downloads, const images::Image& parent,
                        const sandbox::BuildStep& step, const StepReport& report);

/// Supplies the bases of builds, and builds environments on them. A step that has run on the same
/// image before comes from the cache.
class Builder {
 public:
  explicit Builder(BuildContext context);

  [[nodiscard]] BuildContext& context() { return context_; }

  /// These two pull or build the base if the request allows and needs that.
  [[nodiscard]] images::PinnedImage acquire(const images::Request& request);
  [[nodiscard]] images::PinnedImage build(const images::Request& base,
                                          const sandbox::Environment& environment);

  /// As `images::Store::pull`, but it can also build `hutch:agent`, which needs sandboxes.
  images::NamedImage pull(const images::PullJob& job);

 private:
  [[nodiscard]] images::PinnedImage build_agent(images::Request request, bool use_cache);
  [[nodiscard]] images::Image run_steps(images::Image image, const sandbox::Environment& steps,
                                        bool use_cache);
  const DownloadSettings& downloads();

  BuildContext context_;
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
