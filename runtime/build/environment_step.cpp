#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "images/format/config.hpp"
#include "images/host/package_hosts.hpp"
#include "images/host/program.hpp"
#include "images/labels.hpp"
#include "runtime/build/builder.hpp"
#include "runtime/build/step_sandbox.hpp"
#include "runtime/sandbox/client/remote_command.hpp"
#include "runtime/sandbox/client/transfer.hpp"
#include "runtime/sandbox/plan/process.hpp"

namespace hutch::build {
namespace {

using Words = std::vector<std::string>;

constexpr std::string_view step_script =
#include "runtime/build/scripts/step.sh.inc"
    ;
constexpr std::string_view actions_script =
#include "runtime/build/scripts/actions.sh.inc"
    ;
constexpr std::string_view indexes_script =
#include "runtime/build/scripts/indexes.sh.inc"
    ;

constexpr std::size_t largest_result = 64 << 10;

std::string in_build_directory(std::string_view name) {
  return fmt::format("{}/{}", build_directory, name);
}

sandbox::Settings environment_step_settings(const BuildContext& context,
                                            const DownloadSettings& downloads,
                                            const images::Image& parent) {
  return sandbox::make_settings({.image_name = parent.id,
                                 .working_dir = "",
                                 .user = "0:0",
                                 .network = context.options.host_network ? "host" : "unrestricted",
                                 .platform = context.platform,
                                 .userns = context.userns,
                                 .mount_specs = downloads.mounts});
}

/// The sandbox of an environment's step, with the scripts' directory.
class ScriptSandbox {
 public:
  ScriptSandbox(const BuildContext& context, const DownloadSettings& downloads,
                const images::Image& parent, const StepReport& report)
      : report_(report),
        is_output_shown_(context.options.verbosity == Verbosity::progress),
        sandbox_(context, environment_step_settings(context, downloads, parent), parent,
                 downloads) {}

  /// Adds a file that the step can read, but that is left out of the image.
  void add_temporary_file(const std::string& path, std::string_view content) {
    sandbox::copy_in_content(sandbox_.handle(), path, content, 0644);
    temporary_files_.push_back(path);
  }

  void add_micromamba() const {
    if (const Words programs = images::find_in_path("micromamba"); !programs.empty()) {
      sandbox::copy_in(sandbox_.handle(), {programs.front(), true},
                       {in_build_directory("micromamba")});
    }
  }

  void run(std::string_view script, const Words& arguments, const Words& variables) const {
    Words command = {"sh", in_build_directory(script)};
    command.insert(command.end(), arguments.begin(), arguments.end());
    sandbox_.run({.args = command, .env = variables, .repeats_output = !is_output_shown_}, report_);
  }

  /// Reads a file that the scripts write for us.
  [[nodiscard]] std::string read_result(std::string_view name) const {
    std::string answer =
        sandbox::copy_out_content(sandbox_.handle(), in_build_directory(name), largest_result);
    check_text(answer);
    return answer;
  }

  [[nodiscard]] images::Digest commit(StepCache& cache, const images::Found& parent,
                                      const images::RunConfig& config,
                                      const std::string& comment) const {
    const images::Step step{
        .diff_id = sandbox_.commit(cache.worker(), parent.record.diff_ids, temporary_files_),
        .config = config,
        .created_by = "hutch commit",
        .comment = comment};
    return cache.publish(
        {.config = images::extend_config(parent.catalog->config(parent.record.id), step),
         .trusted = parent.record.trusted});
  }

 private:
  const StepReport& report_;
  const bool is_output_shown_;
  const StepSandbox sandbox_;
  Words temporary_files_ = {build_directory};
};

void set_label(images::RunConfig& config, const char* name, std::string_view value) {
  if (value.empty()) {
    config.labels.erase(name);
  } else {
    config.labels[name] = value;
  }
}

/// Untrusted code may have configured the package managers of a committed image, so such an image
/// cannot add hosts to those that are already known.
std::string trusted_package_hosts(const BuildContext& context, const images::RunConfig& parent,
                                  const std::string& named) {
  if (!parent.labels.contains(images::label::committed)) {
    return named;
  }
  const auto inherited = parent.labels.find(images::label::package_hosts);
  const Words mirrors = images::read_host_settings(context.options.package_mirror).mirrors();
  const std::string known =
      fmt::format("{} {} {}", inherited != parent.labels.end() ? inherited->second : "",
                  images::public_indexes, images::list_package_hosts(join(mirrors, "\n")));
  const auto known_hosts = split(known, ' ');
  Words trusted;
  for (const std::string_view host : split(named, ' ')) {
    if (std::ranges::count(known_hosts, host) > 0) {
      trusted.emplace_back(host);
    }
  }
  return join(trusted, " ");
}

}  // namespace

images::Digest run_step(const BuildContext& context, StepCache& cache,
                        const DownloadSettings& downloads, const images::Image& parent,
                        const sandbox::BuildStep& step, const StepReport& report) {
  ScriptSandbox step_sandbox(context, downloads, parent, report);
  step_sandbox.add_temporary_file(in_build_directory("step.sh"), step_script);
  step_sandbox.add_temporary_file(in_build_directory("actions.sh"), actions_script);
  step_sandbox.add_temporary_file(in_build_directory("indexes.sh"), indexes_script);
  for (const auto& [name, content] : step.files) {
    step_sandbox.add_temporary_file(in_build_directory(name), content);
  }
  Words outside_build_directory;
  for (const auto& [path, content] : downloads.files) {
    step_sandbox.add_temporary_file(path, content);
    if (!path.starts_with(build_directory)) {
      outside_build_directory.push_back(path);
    }
  }
  step_sandbox.add_temporary_file(in_build_directory("host-files"),
                                  join(outside_build_directory, "\n") + "\n");
  if (step.uses_conda()) {
    step_sandbox.add_micromamba();
  }

  // Only the command gets the host's variables, so that no record holds their passwords.
  Words variables = sandbox::to_checked_entries(downloads.variables);
  variables.insert(variables.end(), step.variables.begin(), step.variables.end());
  step_sandbox.run("step.sh", step.action, variables);

  Words kept = step.variables;
  const std::string exported = step_sandbox.read_result("variables");
  const auto lines = split(exported, '\n');
  sandbox::set_variables(kept, {lines.begin(), lines.end()});
  images::RunConfig config = parent.config;
  sandbox::set_variables(config.env, kept);

  step_sandbox.run("indexes.sh", outside_build_directory, kept);
  const std::string named = images::list_package_hosts(step_sandbox.read_result("indexes"));
  set_label(config, images::label::package_hosts,
            trusted_package_hosts(context, parent.config, named));
  const std::string missing =
      config.labels[images::label::missing] + "\n" + step_sandbox.read_result("missing");
  set_label(config, images::label::missing, trim(missing));
  return step_sandbox.commit(cache, context.images.finder().find(parent.id), config, step.title);
}

}  // namespace hutch::build
