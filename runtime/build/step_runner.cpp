#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/io.hpp"
#include "base/text.hpp"
#include "images/labels.hpp"
#include "images/package_hosts.hpp"
#include "images/program.hpp"
#include "netns/vaults.hpp"
#include "runtime/build/builder.hpp"
#include "runtime/build/commit.hpp"
#include "runtime/build/transcript.hpp"
#include "runtime/sandbox/client/start.hpp"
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

constexpr bool gateway_has_tls = HUTCH_GATEWAY_TLS;
constexpr std::size_t largest_result = 64 << 10;

std::string in_build_directory(std::string_view name) {
  return fmt::format("{}/{}", build_directory, name);
}

sandbox::Handle start_sandbox(const BuildContext& context, const DownloadSettings& downloads,
                              const images::Image& parent) {
  SandboxConfig config{.image_name = parent.id,
                       .working_dir = "",
                       .user = "0:0",
                       .mounts = downloads.mounts,
                       .network = context.options.host_network ? "host" : "unrestricted",
                       .hostname = "build",
                       .entrypoint = "",
                       .security_opt = {"seccomp=builtin"},
                       .platform = context.platform,
                       .userns = context.userns,
                       .remove_on_exit = true,
                       .allowed_local_ports = downloads.local_ports};
  config.no_healthcheck = true;
  sandbox::Settings settings = sandbox::make_settings(config);
  settings.egress.gateway_only = true;
  if (!downloads.logins.empty()) {
    settings.egress.policy.vaults = {netns::build_vault};
  }
  sandbox::NewSandbox wanted{"build-" + random_hex(sandbox::short_id_length), std::move(settings),
                             context.open_images().acquire({parent.id, images::PullPolicy::never}),
                             context.image_stores};
  wanted.with_image_volumes = false;
  return sandbox::try_run(context.store, std::move(wanted)).value().handle;
}

/// The sandbox in which one step runs. It is removed with this object.
class StepSandbox {
 public:
  StepSandbox(const BuildContext& context, const DownloadSettings& downloads,
              const images::Image& parent)
      : context_(context), sandbox_(in_context("starting 'tail -f /dev/null' in the image", [&] {
          return start_sandbox(context, downloads, parent);
        })) {}
  StepSandbox(const StepSandbox&) = delete;
  StepSandbox& operator=(const StepSandbox&) = delete;
  ~StepSandbox() {
    try {
      sandbox_.remove(true);
    } catch (const std::exception&) {
      // The sandbox is removed anyway when this process ends.
    }
  }

  /// Adds a file that the step can read, but that is left out of the image.
  void add_temporary_file(const std::string& path, std::string_view content) {
    sandbox::copy_in_content(sandbox_, path, content, 0644);
    temporary_files_.push_back(path);
  }

  void give_logins_to_gateway(const DownloadSettings& downloads) const {
    netns::write_build_vaults(sandbox_.directory().fd(), downloads.logins, downloads.authorities);
  }

  void add_micromamba() const {
    if (const Words programs = images::find_in_path("micromamba"); !programs.empty()) {
      sandbox::copy_in(sandbox_, {programs.front(), true}, {in_build_directory("micromamba")});
    }
  }

  void run(std::string_view script, const Words& arguments, const Words& variables) const {
    Words command = {"sh", in_build_directory(script)};
    command.insert(command.end(), arguments.begin(), arguments.end());
    const sandbox::RemoteCommand running = sandbox::exec(
        sandbox_, {{.args = command, .env = variables}, {.out = true, .err = Output::merge}});

    Transcript transcript(
        [&](std::string_view line) { context_.print(fmt::format("  {}", line)); });
    std::array<char, 16 << 10> buffer;
    for (std::size_t size = 1; size > 0;) {
      throw_if_interrupted();
      wait_interruptibly(running.out);
      size = read_some(running.out, buffer);
      transcript.add({buffer.data(), size});
    }
    transcript.finish();

    if (const ExitStatus status = running.receive_status(); status.code != 0) {
      const bool shown = context_.options.verbosity == Verbosity::progress;
      fail(ErrorCode::failed, "it failed with status {}{}{}", status.code,
           status.out_of_memory ? ", out of memory" : "", shown ? "" : transcript.last_lines());
    }
  }

  /// Reads a file that the scripts write for us.
  [[nodiscard]] std::string read_result(std::string_view name) const {
    std::string answer =
        sandbox::copy_out_content(sandbox_, in_build_directory(name), largest_result);
    check_text(answer);
    return answer;
  }

  [[nodiscard]] images::Digest commit(const images::RunConfig& config,
                                      const std::string& comment) const {
    sandbox_.stop({});
    images::CommitJob job;
    with_commit_job(sandbox_, false, [&](const images::CommitJob& prepared) { job = prepared; });
    job.config = config;
    job.comment = comment;
    job.left_out = temporary_files_;
    const bool silent = context_.options.verbosity == Verbosity::silent;
    return context_.open_images().commit(job, silent ? Verbosity::silent : Verbosity::warnings).id;
  }

 private:
  const BuildContext& context_;
  const sandbox::Handle sandbox_;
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

void BuildContext::print(std::string_view line) const {
  if (options.on_output) {
    options.on_output(line);
  }
  if (options.verbosity == Verbosity::progress) {
    write_all(standard_error, fmt::format("{}\n", line));
  }
}

images::Digest run_step(const BuildContext& context, const DownloadSettings& downloads,
                        const images::Image& parent, const sandbox::BuildStep& step) {
  if (!gateway_has_tls && !downloads.logins.empty()) {
    fail(ErrorCode::unsupported,
         "keeping the password of the host's mirror or proxy from a build needs TLS; pass it on "
         "with "
         "--network host, or build Hutch with -DHUTCH_GATEWAY_TLS=ON");
  }
  StepSandbox step_sandbox(context, downloads, parent);
  if (!downloads.logins.empty()) {
    step_sandbox.give_logins_to_gateway(downloads);
  }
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
  return step_sandbox.commit(config, step.title);
}

}  // namespace hutch::build
