#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "images/build_worker.hpp"
#include "images/digest.hpp"
#include "runtime/build/dockerfile/step.hpp"

// The keys under which a Dockerfile's steps are cached. A key has everything that decides what a
// step makes, and nothing of how the instruction was written or where it stands.
namespace hutch::build {

/// What every step depends on.
struct StepBasis {
  const images::Layers& below;
  std::optional<std::int64_t> epoch;
};

images::Digest key_of(const StepBasis& basis, const dockerfile::MakeDirectory& step);
/// `content` is the digest of what it reads.
images::Digest key_of(const StepBasis& basis, const dockerfile::Copy& step,
                      const images::Digest& content);
/// `inputs` has a digest for each bind and each cache, in the order of the mounts. `network`
/// describes what the step can reach. No secret or proxy is part of the key.
images::Digest key_of(const StepBasis& basis, const dockerfile::Run& step,
                      std::span<const images::Digest> inputs, std::string_view network);

/// Names the directory of a cache mount. `seed` has the layers of its `from`.
images::Digest key_of(const dockerfile::CacheMount& mount,
                      const std::optional<images::Layers>& seed);

}  // namespace hutch::build
