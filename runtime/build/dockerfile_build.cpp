#include "runtime/build/dockerfile_build.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/parallel.hpp"
#include "images/reference.hpp"
#include "runtime/build/builder.hpp"
#include "runtime/build/image_events.hpp"
#include "runtime/build/stage_runner.hpp"

namespace hutch::build {
namespace {

using dockerfile::StageIndex;

std::vector<std::string> names_for(const DockerfileBuild& request, const BuildOptions& options) {
  std::set<std::string> names;
  if (!options.name.empty()) {
    names.insert(images::canonical_tag(options.name));
  }
  for (const std::string& name : request.names) {
    names.insert(images::canonical_tag(name));
  }
  return {names.begin(), names.end()};
}

BuildContext context_for(const SandboxConfig& config, const BuildOptions& options) {
  return {sandbox::Store(config.root), image_stores_of(config), config.userns, options,
          config.platform};
}

/// Stages mostly wait for downloads or run on one core, so even a small host takes a few at once.
std::size_t most_stages_at_once() {
  return std::clamp<std::size_t>(usable_cpus(), 4, 16);
}

/// Keeps the steps that succeeded, so that the next build starts at the one that did not.
void save_after_failure(StepCache& cache) {
  exchange_interrupt_check(nullptr);
  try {
    cache.save();
  } catch (const std::exception&) {
    // The first error is the one to report, and these steps will only run again.
  }
}

/// One call of `build_dockerfile`.
class DockerfileBuilder {
 public:
  DockerfileBuilder(const DockerfileBuild& request, const BuildOptions& options)
      : request_(request),
        names_(names_for(request, options)),
        pull_(parse_pull_policy(request.config.pull)),
        policy_(request.config, options.host_network),
        builder_(context_for(request.config, options)),
        context_(builder_.context()),
        no_removals_(context_.images.pin()) {}

  ImageInfo run() {
    std::optional<images::BuildWorker> reader(context_.images.setup());
    BuildFiles files(request_, context_.options, context_.store.directory(), *reader);
    reader.reset();
    const dockerfile::Plan plan = make_plan(files.dockerfile());

    SharedBuild build{context_, request_, policy_, files, plan};
    for (const dockerfile::Stage& stage : plan.stages) {
      build.stages.push_back(stage.image ? bases_.at({stage.image->name, stage.image->platform})
                                         : StageProgress());
    }
    build.scheduler.run(
        std::min(plan.stages.size(), most_stages_at_once()), [&] { take_stages(build); },
        [this](const BuildEvent& event) { deliver(event); });

    if (!id_) {
      return {};
    }
    for (const std::string& name : names_) {
      record_image_event(context_.store.directory(), "tag", id_->text(), name);
    }
    return context_.images.find(id_->text());
  }

 private:
  void deliver(const BuildEvent& event) const {
    if (event.kind == BuildEvent::Kind::warning) {
      context_.warn(event.text);
    } else {
      context_.notify(event);
      context_.print(log_line_of(event));
    }
  }

  dockerfile::Plan make_plan(const DockerfileText& file) {
    dockerfile::Plan plan = dockerfile::make_plan(
        file.text, file.name,
        {request_.target, request_.build_args, request_.labels, request_.config.platform,
         images::Platform::host()},
        [this](const dockerfile::BaseImage& image) { return read_base(image); });
    for (const dockerfile::Stage& stage : plan.stages) {
      for (const dockerfile::Step& step : stage.steps) {
        if (const auto* run = std::get_if<dockerfile::Run>(&step.action)) {
          in_context(fmt::format("{}: {}", step.location, step.instruction),
                     [&] { policy_.check(*run); });
        }
      }
    }
    for (const std::string& warning : plan.warnings) {
      context_.warn(warning);
    }
    return plan;
  }

  std::string read_base(const dockerfile::BaseImage& image) {
    const images::Request wanted{.reference = image.name,
                                 .pull = pull_,
                                 .platform = image.platform,
                                 .credentials = request_.credentials};
    std::string id;
    if (const auto present = context_.images.try_acquire(wanted)) {
      id = present->image.id;
    } else {
      report_step([this](const BuildEvent& event) { deliver(event); },
                  {.id = context_.next_step_id(), .instruction = "pull " + image.name},
                  [&](StepReport& report) {
                    report.cached = false;
                    id = builder_.acquire(wanted).image.id;
                  });
    }
    const images::Found found = context_.images.finder().find(id);
    StageProgress& base = bases_[{image.name, image.platform}];
    base = {found.record.diff_ids, found.catalog->config(found.record.id)};
    return base.base_config;
  }

  /// This is the work of each thread.
  void take_stages(SharedBuild& build) {
    StepCache cache(context_.images, build.plan.epoch, [&](const std::string& warning) {
      build.scheduler.post({.kind = BuildEvent::Kind::warning, .text = warning});
    });
    try {
      while (const std::optional<StageIndex> stage = build.scheduler.take()) {
        const std::optional<StageIndex> needed = advance_stage(build, cache, *stage);
        if (!needed && *stage + 1 == build.stages.size()) {
          deliver_result(build, cache, *stage);
        }
        // The workers of other threads find only the layers that are saved.
        cache.save();
        needed ? build.scheduler.defer(*stage, *needed) : build.scheduler.finish(*stage);
      }
    } catch (const std::exception&) {
      build.scheduler.fail();
      save_after_failure(cache);
    }
  }

  void deliver_result(SharedBuild& build, StepCache& cache, StageIndex target) {
    for (const BuildOutput& output : request_.outputs) {
      build.files.write_output(cache.worker(), build.stages[target].layers, output,
                               build.plan.epoch);
    }
    // The image is never trusted, since its Dockerfile chose its labels and its programs.
    if (request_.outputs.empty() || !names_.empty()) {
      id_ = cache.publish({config_of(build, target), names_});
    }
  }

  static std::string config_of(const SharedBuild& build, StageIndex index) {
    const dockerfile::Stage& stage = build.plan.stages[index];
    const StageProgress& progress = build.stages[index];
    return dockerfile::image_config(
        stage.parent ? config_of(build, *stage.parent) : progress.base_config, stage,
        progress.results, build.plan.epoch);
  }

  const DockerfileBuild& request_;
  const std::vector<std::string> names_;
  const images::PullPolicy pull_;
  const RunPolicy policy_;
  Builder builder_;
  BuildContext& context_;
  const FileLock no_removals_;
  /// By name and platform.
  std::map<std::pair<std::string, std::string>, StageProgress> bases_;
  std::optional<images::Digest> id_;
};

}  // namespace

ImageInfo build_from_dockerfile(const DockerfileBuild& request, const BuildOptions& options) {
  return DockerfileBuilder(request, options).run();
}

}  // namespace hutch::build
