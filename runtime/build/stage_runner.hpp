#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "runtime/build/build_context.hpp"
#include "runtime/build/dockerfile/plan.hpp"
#include "runtime/build/files.hpp"
#include "runtime/build/run_policy.hpp"
#include "runtime/build/scheduler.hpp"
#include "runtime/build/step_cache.hpp"

namespace hutch::build {

/// How far a stage has come. Only the thread that has taken the stage uses this, until it is
/// finished.
struct StageProgress {
  /// At first those of its image, if it has one.
  images::Layers layers;
  /// The config of that image.
  std::string base_config;
  std::vector<dockerfile::StepResult> results;
  /// The steps that have had events, of which FROM is the first.
  int shown_steps = 0;
};

/// What the threads of a Dockerfile's build share.
struct SharedBuild {
  const BuildContext& context;
  const DockerfileBuild& request;
  const RunPolicy& policy;
  BuildFiles& files;
  const dockerfile::Plan& plan;
  std::vector<StageProgress> stages;
  Scheduler scheduler{plan.stages.size()};
  std::atomic<int> last_step_id = context.last_step_id;
};

/// Runs the next steps of a stage, or finds them in the cache. Returns the unfinished stage that
/// it needs to go on, or `std::nullopt` after its last step.
std::optional<dockerfile::StageIndex> advance_stage(SharedBuild& build, StepCache& cache,
                                                    dockerfile::StageIndex index);

}  // namespace hutch::build
