#pragma once

#include <string>
#include <vector>

#include "hutch/build.hpp"
#include "images/store.hpp"
#include "runtime/build/provisions.hpp"
#include "runtime/config/build_steps.hpp"
#include "runtime/sandbox/state/store.hpp"

namespace hutch::sandbox {

/// The stores and options of a build.
struct BuildContext {
  Store store;
  std::vector<std::string> image_stores;
  /// The config's `userns`, without which some hosts cannot start any sandbox.
  std::string userns;
  BuildOptions options;

  [[nodiscard]] images::Store open_images() const { return {store.directory(), image_stores}; }
  void print(std::string_view line) const;
};

/// Runs `step` in a sandbox of `parent`, and returns the id of the image that it makes of that.
images::Digest run_step(const BuildContext& context, const Provisions& provisions,
                        const images::Image& parent, const BuildStep& step);

}  // namespace hutch::sandbox
