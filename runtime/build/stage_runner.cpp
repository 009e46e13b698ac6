#include "runtime/build/stage_runner.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/timestamp.hpp"
#include "images/limits.hpp"
#include "runtime/build/run_mounts.hpp"
#include "runtime/build/step_keys.hpp"
#include "runtime/build/step_sandbox.hpp"
#include "runtime/sandbox/client/remote_command.hpp"

namespace hutch::build {
namespace {

using dockerfile::StageIndex;

bool changes_files(const dockerfile::Step& step) {
  return !std::holds_alternative<dockerfile::ConfigOnly>(step.action);
}

/// What a step that was not in the cache has made.
struct StepOutput {
  /// It is made of what the step did read, which may have changed since the cache was asked.
  images::Digest key;
  std::optional<images::Digest> diff_id;
};

class StageRunner {
 public:
  StageRunner(SharedBuild& build, StepCache& cache, StageIndex index)
      : build_(build),
        cache_(cache),
        stage_(build.plan.stages[index]),
        progress_(build.stages[index]),
        basis_{progress_.layers, build.plan.epoch},
        sources_{build.context.images.finder().own(), build.files, cache, build.request.secrets,
                 [&build](std::optional<StageIndex> from) {
                   return from ? std::optional(build.stages[*from].layers) : std::nullopt;
                 }} {}

  std::optional<StageIndex> advance() {
    if (is_unfinished(stage_.parent)) {
      return stage_.parent;
    }
    if (progress_.shown_steps == 0) {
      if (stage_.parent) {
        progress_.layers = build_.stages[*stage_.parent].layers;
      }
      show(stage_.instruction, [](StepReport& /*report*/) {});
    }
    while (progress_.results.size() < stage_.steps.size()) {
      const dockerfile::Step& step = stage_.steps[progress_.results.size()];
      if (const std::optional<StageIndex> source = unfinished_source_of(step)) {
        return source;
      }
      progress_.results.push_back(changes_files(step) ? result_of(step) : dockerfile::StepResult());
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] bool is_unfinished(std::optional<StageIndex> stage) const {
    return stage && !build_.scheduler.is_finished(*stage);
  }

  [[nodiscard]] std::optional<StageIndex> unfinished_source_of(const dockerfile::Step& step) const {
    std::optional<StageIndex> first;
    dockerfile::for_each_stage_read(step, [&](StageIndex source) {
      if (!first && is_unfinished(source)) {
        first = source;
      }
    });
    return first;
  }

  void show(const std::string& instruction, const std::function<void(StepReport&)>& step) {
    const BuildEvent model{
        .id = ++build_.last_step_id,
        .stage = build_.plan.stages.size() > 1 ? stage_.name : "",
        .step = ++progress_.shown_steps,
        .steps = 1 + static_cast<int>(std::ranges::count_if(stage_.steps, changes_files)),
        .instruction = instruction};
    report_step([this](const BuildEvent& event) { build_.scheduler.post(event); }, model, step);
  }

  dockerfile::StepResult result_of(const dockerfile::Step& step) {
    throw_if_interrupted();
    cache_.save_if_due();
    images::CachedStep result;
    try {
      show(step.instruction, [&](StepReport& report) { result = find_or_perform(step, report); });
    } catch (const std::exception&) {
      const Error error =
          with_context(fmt::format("{}: {}", step.location, step.instruction), current_error());
      // These two codes are for a command that the caller has named.
      const bool is_about_command = error.code() == ErrorCode::command_not_found ||
                                    error.code() == ErrorCode::command_not_executable;
      throw is_about_command ? Error(ErrorCode::failed, error.message()) : error;
    }
    const bool has_layer = result.layers.size() > progress_.layers.size();
    progress_.layers = std::move(result.layers);
    return has_layer ? dockerfile::StepResult{progress_.layers.back(), result.created}
                     : dockerfile::StepResult();
  }

  images::CachedStep find_or_perform(const dockerfile::Step& step, StepReport& report) {
    // On layers that nobody else has yet, a COPY is not cached, and need read its files only once.
    const bool is_first_copy =
        std::holds_alternative<dockerfile::Copy>(step.action) && !cache_.knows(progress_.layers);
    if (!build_.context.options.no_cache && !is_first_copy) {
      if (auto cached = cache_.find_or_claim(predict_key(step))) {
        return std::move(*cached);
      }
    }
    report.cached = false;
    const StepOutput output = perform(step, report);
    images::CachedStep result{progress_.layers, now_in_nanoseconds()};
    if (output.diff_id) {
      result.layers.push_back(*output.diff_id);
    }
    if (result.layers.size() > images::limits::layers) {
      fail(ErrorCode::invalid_argument, "an image can have at most {} layers; join some steps",
           images::limits::layers);
    }
    cache_.add(output.key, result);
    return result;
  }

  images::Digest predict_key(const dockerfile::Step& step) {
    if (const auto* copy = std::get_if<dockerfile::Copy>(&step.action)) {
      return key_of(basis_, *copy,
                    build_.files.digest_of(cache_.worker(), *copy, sources_.layers_of(copy->from)));
    }
    if (const auto* run = std::get_if<dockerfile::Run>(&step.action)) {
      return key_of(basis_, *run, predict_inputs(sources_, *run),
                    build_.policy.describe_network(*run));
    }
    return key_of(basis_, std::get<dockerfile::MakeDirectory>(step.action));
  }

  StepOutput perform(const dockerfile::Step& step, const StepReport& report) {
    if (const auto* copy = std::get_if<dockerfile::Copy>(&step.action)) {
      const images::Copied copied = build_.files.copy(
          cache_.worker(), *copy, sources_.layers_of(copy->from), progress_.layers);
      return {key_of(basis_, *copy, copied.digest), copied.diff_id};
    }
    if (const auto* run = std::get_if<dockerfile::Run>(&step.action)) {
      return run_command(*run, report);
    }
    const auto& directory = std::get<dockerfile::MakeDirectory>(step.action);
    return {key_of(basis_, directory),
            BuildFiles::make_directory(cache_.worker(), directory.path, directory.owner,
                                       progress_.layers)};
  }

  StepOutput run_command(const dockerfile::Run& run, const StepReport& report) {
    const DownloadSettings proxies = build_.policy.proxies_for(run);
    RunMounts mounts(sources_, run);
    sandbox::Settings settings = build_.policy.settings_for(run);
    settings.image = stage_.image ? stage_.image->name : stage_.name;
    settings.mounts = mounts.mounts();
    const StepSandbox step_sandbox(build_.context, std::move(settings), image_for(run), proxies);
    mounts.fill_secrets();

    StepCommand command{.args = run.command,
                        .env = sandbox::to_checked_entries(proxies.variables),
                        .secrets = mounts.secrets(),
                        .when_slow = [this] { cache_.save(); }};
    std::ranges::copy(mounts.variables(), std::back_inserter(command.env));
    step_sandbox.run(command, report);
    return {key_of(basis_, run, mounts.inputs(), build_.policy.describe_network(run)),
            step_sandbox.commit(cache_.worker(), progress_.layers)};
  }

  /// The stage so far. It has no record, and no label that could loosen the sandbox.
  images::Image image_for(const dockerfile::Run& run) {
    auto located = cache_.worker().ask<images::LayerPaths>(images::LocateLayers{progress_.layers});
    return {.id = images::Digest().text(),
            .config = {.env = run.env},
            .layers = std::move(located.paths),
            .overlay_attributes = located.user_attributes ? images::OverlayAttributes::user
                                                          : images::OverlayAttributes::trusted};
  }

  SharedBuild& build_;
  StepCache& cache_;
  const dockerfile::Stage& stage_;
  StageProgress& progress_;
  const StepBasis basis_;
  const MountSources sources_;
};

}  // namespace

std::optional<dockerfile::StageIndex> advance_stage(SharedBuild& build, StepCache& cache,
                                                    dockerfile::StageIndex index) {
  return StageRunner(build, cache, index).advance();
}

}  // namespace hutch::build
