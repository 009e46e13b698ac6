#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "images/digest.hpp"
#include "images/image.hpp"
#include "images/platform.hpp"
#include "runtime/build/dockerfile/step.hpp"

// Turns a Dockerfile into steps. Nothing here touches a file, so a mistake anywhere in the stages
// that a build needs is found before the first step runs.
namespace hutch::dockerfile {

/// What a build is given besides its Dockerfile.
struct Arguments {
  /// The stage to build. Empty means the last.
  std::string target{};
  std::map<std::string, std::string> build_args{};
  /// For the target's config.
  std::map<std::string, std::string> labels{};
  /// Empty means the host's.
  std::string platform{};
  images::Platform host{};
};

/// An image that a Dockerfile names.
struct BaseImage {
  /// A valid reference, as it was written.
  std::string name{};
  /// That of `FROM --platform`, or else of the build. Empty if neither has one.
  std::string platform{};
};

/// An image that only `--from` names is a stage too, with no steps.
struct Stage {
  /// That of `AS`, or else "stage-N", or the name of the image.
  std::string name{};
  /// For errors, as in "Dockerfile:1", and for progress, as in "FROM debian:12".
  std::string location{};
  std::string instruction{};

  /// It starts from one of these two. With neither, it starts from scratch.
  std::optional<BaseImage> image{};
  std::optional<StageIndex> parent{};
  images::Platform platform{};

  /// Those of its base's ONBUILD triggers come first.
  std::vector<Step> steps{};
  /// These two are as the last step leaves them. `config.on_build` has only its own triggers.
  images::RunConfig config{};
  std::string author{};
};

struct Plan {
  /// Only those that the target needs. Each comes after all that it needs, so the target is last.
  std::vector<Stage> stages{};
  /// SOURCE_DATE_EPOCH, in seconds, from the build's arguments or else a global ARG.
  std::optional<std::int64_t> epoch{};
  std::vector<std::string> warnings{};
};

/// Returns the config of an image, which it may have to pull.
using ConfigReader = std::function<std::string(const BaseImage&)>;

/// `bytes` is the Dockerfile as it was saved, and `file` names it in errors. `read_config` is
/// called once for each name and platform that the target needs.
Plan make_plan(std::string_view bytes, std::string_view file, const Arguments& arguments,
               const ConfigReader& read_config);

/// What came of a step.
struct StepResult {
  /// `std::nullopt` if it added no layer.
  std::optional<images::Digest> diff_id{};
  /// When it first ran, in nanoseconds since 1970. A cached step must give the same time again, so
  /// that the image keeps its id. It is 0 for a step that had nothing to run.
  std::int64_t created = 0;
};

/// Returns the config of a stage's image, which depends on nothing but the arguments. `base` is
/// that of its image, this function's result for its parent, or empty for scratch. There is a
/// result for each step.
std::string image_config(std::string_view base, const Stage& stage,
                         std::span<const StepResult> results, std::optional<std::int64_t> epoch);

}  // namespace hutch::dockerfile
