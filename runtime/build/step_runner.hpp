#pragma once

#include <string>
#include <vector>

#include "hutch/build.hpp"
#include "images/store.hpp"
#include "runtime/build/provisions.hpp"
#include "runtime/config/build_steps.hpp"
#include "runtime/sandbox/state/store.hpp"

namespace hutch::sandbox {

/// Who builds, and how.
struct BuildContext {
  Store store;
  std::vector<std::string> image_stores;
  /// As in the config: some hosts can start no sandbox without it.
  std::string userns;
  BuildOptions options;

  [[nodiscard]] images::Store open_images() const { return {store.directory(), image_stores}; }
  void say(std::string_view line) const;
};

/// Runs `step` in a sandbox of `parent`, and returns the id of the image that it makes of that.
images::Digest run_step(const BuildContext& context, const Provisions& provisions,
                        const images::Image& parent, const BuildStep& step);

}  // namespace hutch::sandbox
