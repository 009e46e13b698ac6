#include "runtime/build/builder.hpp"

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "images/host/program.hpp"
#include "images/labels.hpp"
#include "images/reference.hpp"
#include "runtime/build/agent/recipe.hpp"
#include "runtime/build/image_events.hpp"

namespace hutch::build {
namespace {

bool is_agent(const std::string& name) {
  const auto reference = images::Reference::try_parse(name);
  return reference && reference->familiar() == agent_image;
}

void report_missing(const BuildContext& context, const images::Image& image) {
  const auto missing = image.config.labels.find(images::label::missing);
  if (missing == image.config.labels.end()) {
    return;
  }
  for (const std::string_view item : split(missing->second, '\n')) {
    context.warn(fmt::format("{} lacks {}", agent_image, printable(item)));
  }
}

}  // namespace

images::PullPolicy parse_pull_policy(const std::string& text) {
  if (text == "missing") {
    return images::PullPolicy::missing;
  }
  if (text != "always" && text != "never") {
    fail(ErrorCode::invalid_argument, "pull must be missing, always or never, not {}", quote(text));
  }
  return text == "always" ? images::PullPolicy::always : images::PullPolicy::never;
}

std::vector<std::string> image_stores_of(const SandboxConfig& config) {
  std::vector<std::string> stores;
  for (const std::filesystem::path& store : config.image_stores) {
    stores.push_back(std::filesystem::absolute(store));
    in_context("image_stores", [&] { check_text(stores.back()); });
  }
  return stores;
}

Builder::Builder(BuildContext context) : context_(std::move(context)) {}

images::PinnedImage Builder::build(const images::Request& base,
                                   const sandbox::Environment& environment) {
  images::PinnedImage pinned = acquire(base);
  if (!environment.empty()) {
    pinned.image = in_context(fmt::format("building on {}", quote(base.reference)), [&] {
      return run_steps(pinned.image, environment, !context_.options.no_cache);
    });
  }
  return pinned;
}

images::NamedImage Builder::pull(const images::PullJob& job) {
  if (!is_agent(job.image_name)) {
    return context_.images.pull(job, context_.options.verbosity);
  }
  context_.options.package_mirror = job.options.package_mirror;
  const images::PinnedImage pinned =
      acquire({agent_image, images::PullPolicy::always, job.options.platform});
  return {images::Digest::parse(pinned.image.id), images::canonical_name(agent_image)};
}

images::PinnedImage Builder::acquire(const images::Request& request) {
  images::Request shown = request;
  shown.show_progress = context_.options.verbosity == Verbosity::progress;
  shown.package_mirror = context_.options.package_mirror;
  if (request.pull == images::PullPolicy::never || !is_agent(request.reference)) {
    images::PinnedImage pinned = context_.images.acquire(shown);
    if (pinned.was_fetched) {
      record_image_event(context_.store.directory(), "pull", pinned.image.id, request.reference);
    }
    return pinned;
  }
  auto present =
      context_.images.try_acquire({agent_image, images::PullPolicy::never, request.platform});
  if (present && request.pull == images::PullPolicy::missing) {
    return std::move(*present);
  }
  // A first build resumes where the last attempt failed. A rebuild must not use the cache.
  return in_context(fmt::format("building {}", quote(agent_image)),
                    [&] { return build_agent(shown, !present); });
}

images::PinnedImage Builder::build_agent(images::Request request, bool use_cache) {
  if (images::find_in_path("micromamba").empty()) {
    fail(ErrorCode::unsupported, "PATH has no micromamba; install it from conda-forge");
  }
  context_.print(fmt::format("Building {}, which takes many minutes and 12 GB", agent_image));
  request.reference = agent_base;
  request.pull = images::PullPolicy::missing;
  images::PinnedImage pinned = context_.images.acquire(request);
  pinned.image = run_steps(pinned.image, agent_recipe(), use_cache);
  context_.images.tag(pinned.image.id, agent_image);
  report_missing(context_, pinned.image);
  return pinned;
}

images::Image Builder::run_steps(images::Image image, const sandbox::Environment& steps,
                                 bool use_cache) {
  const EventSink deliver = [this](const BuildEvent& event) {
    context_.notify(event);
    if (event.kind == BuildEvent::Kind::output) {
      context_.print("  " + event.text);
    }
  };
  StepCache cache(context_.images, std::nullopt,
                  [this](const std::string& warning) { context_.warn(warning); });
  std::vector<std::pair<images::Digest, images::Digest>> uncached;
  const int count = static_cast<int>(steps.size());
  for (int number = 1; number <= count; ++number) {
    const sandbox::BuildStep& step = steps[number - 1];
    const images::Digest key = step.cache_key(image.id);
    const BuildEvent model{
        .id = context_.next_step_id(), .step = number, .steps = count, .instruction = step.title};
    report_step(deliver, model, [&](StepReport& report) {
      const auto run = [&] {
        const std::string position = fmt::format("{} of {}", number, count);
        report.cached = false;
        context_.print(fmt::format("Step {}: {}", position, step.title));
        return in_context(fmt::format("step {} ({})", position, step.title), [&] {
          return run_step(context_, cache, downloads(), image, step, report);
        });
      };
      if (use_cache) {
        image = context_.images.derive(key, true, run);
      } else {
        const images::Digest& id = uncached.emplace_back(key, run()).second;
        image = context_.images.acquire({id.text(), images::PullPolicy::never}).image;
      }
    });
  }
  // The cache is updated from the last step to the first, so it gives the old image until the end.
  for (; !uncached.empty(); uncached.pop_back()) {
    (void)context_.images.derive(uncached.back().first, false,
                                 [&] { return uncached.back().second; });
  }
  return image;
}

const DownloadSettings& Builder::downloads() {
  if (!downloads_) {
    downloads_ = plan_downloads(images::read_host_settings(context_.options.package_mirror),
                                context_.options.host_network);
  }
  return *downloads_;
}

ImageSource::ImageSource(const SandboxConfig& config, const sandbox::Settings& settings)
    : request{settings.image, parse_pull_policy(config.pull), config.platform},
      stores(image_stores_of(config)),
      environment(sandbox::plan_environment(config)),
      userns(config.userns == "host" ? config.userns : "") {}

images::PinnedImage ImageSource::acquire(const sandbox::Store& store,
                                         const BuildOptions& options) const {
  images::PinnedImage pinned =
      Builder({store, stores, userns, options, request.platform}).build(request, environment);
  HUTCH_DEBUG("resolved the image to {}", pinned.image.id);
  return pinned;
}

}  // namespace hutch::build
