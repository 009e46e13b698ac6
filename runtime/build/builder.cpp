#include "runtime/build/builder.hpp"

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/io.hpp"
#include "base/text.hpp"
#include "images/labels.hpp"
#include "images/program.hpp"
#include "images/reference.hpp"
#include "runtime/build/agent/recipe.hpp"
#include "runtime/build/image_events.hpp"

namespace hutch::build {
namespace {

images::PullPolicy parse_pull_policy(const std::string& text) {
  if (text == "missing") {
    return images::PullPolicy::missing;
  }
  if (text != "always" && text != "never") {
    fail(ErrorCode::invalid_argument, "pull must be missing, always or never, not {}", quote(text));
  }
  return text == "always" ? images::PullPolicy::always : images::PullPolicy::never;
}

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
    const std::string line =
        fmt::format("hutch: warning: {} lacks {}", agent_image, printable(item));
    context.print(line);
    if (context.options.verbosity == Verbosity::warnings) {
      write_all(standard_error, line + "\n");
    }
  }
}

}  // namespace

Builder::Builder(BuildContext context)
    : context_(std::move(context)), images_(context_.open_images()) {}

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
    return images_.pull(job, context_.options.verbosity);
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
    images::PinnedImage pinned = images_.acquire(shown);
    if (pinned.was_fetched) {
      record_image_event(context_.store.directory(), "pull", pinned.image.id, request.reference);
    }
    return pinned;
  }
  auto present = images_.try_acquire({agent_image, images::PullPolicy::never, request.platform});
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
  context_.print(fmt::format("Building {}, which takes many minutes and 20 GB", agent_image));
  request.reference = agent_base;
  request.pull = images::PullPolicy::missing;
  images::PinnedImage pinned = images_.acquire(request);
  pinned.image = run_steps(pinned.image, agent_recipe(), use_cache);
  images_.tag(pinned.image.id, agent_image);
  report_missing(context_, pinned.image);
  return pinned;
}

images::Image Builder::run_steps(images::Image image, const sandbox::Environment& steps,
                                 bool use_cache) {
  std::vector<std::pair<images::Digest, images::Digest>> uncached;
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const sandbox::BuildStep& step = steps[index];
    const images::Digest key = step.cache_key(image.id);
    const auto run = [&] {
      const std::string position = fmt::format("{} of {}", index + 1, steps.size());
      context_.print(fmt::format("Step {}: {}", position, step.title));
      return in_context(fmt::format("step {} ({})", position, step.title),
                        [&] { return run_step(context_, downloads(), image, step); });
    };
    if (use_cache) {
      image = images_.derive(key, true, run);
    } else {
      uncached.emplace_back(key, run());
      image = images_.acquire({uncached.back().second.text(), images::PullPolicy::never, {}}).image;
    }
  }
  // The cache is updated from the last step to the first, so it gives the old image until the end.
  for (; !uncached.empty(); uncached.pop_back()) {
    (void)images_.derive(uncached.back().first, false, [&] { return uncached.back().second; });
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
      environment(sandbox::plan_environment(config)),
      userns(config.userns == "host" ? config.userns : "") {
  for (const std::filesystem::path& store : config.image_stores) {
    stores.push_back(std::filesystem::absolute(store));
    in_context("image_stores", [&] { check_text(stores.back()); });
  }
}

images::PinnedImage ImageSource::acquire(const sandbox::Store& store,
                                         const BuildOptions& options) const {
  images::PinnedImage pinned =
      Builder({store, stores, userns, options, request.platform}).build(request, environment);
  HUTCH_DEBUG("resolved the image to {}", pinned.image.id);
  return pinned;
}

}  // namespace hutch::build
