#include "runtime/sandbox/plan/process.hpp"

#include <sys/resource.h>
#include <sys/utsname.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "runtime/sandbox/plan/image_requests.hpp"
#include "runtime/sandbox/plan/network.hpp"

namespace hutch::sandbox {
namespace {

using Words = std::vector<std::string>;

/// Servers that loop over every possible descriptor stall when the limit is huge.
constexpr rlim_t soft_descriptor_limit = 4096;

void override_command(const Settings& settings, Words& program, Words& cmd) {
  if (settings.entrypoint) {
    program = {*settings.entrypoint};
    program.insert(program.end(), settings.entrypoint_args.begin(), settings.entrypoint_args.end());
  }
  // That is how both a user and an image drop an Entrypoint.
  if (program == Words{""}) {
    program.clear();
  }
  // The image's Cmd is meant for the image's Entrypoint, and goes with it.
  if (settings.entrypoint || !settings.command.empty()) {
    cmd = settings.command;
  }
}

spec::Process process_of(const Record& record, std::optional<TerminalSize> terminal) {
  const ProcessSettings& chosen = record.settings.process;
  spec::Process process{
      .env = {images::default_path_entry, "HOSTNAME=" + hostname_of(record)},
      .cwd = working_dir_of(record),
      .user = user_of(record),
      .terminal = terminal,
      .attributes = {.limits = chosen.ulimits, .oom_score_adjustment = chosen.oom_score_adj},
      .extra_groups = chosen.groups};
  if (terminal) {
    process.env.emplace_back("TERM=xterm");
  }
  set_variables(process.env, run_config_of(record).env);
  set_variables(process.env, to_entries(network_variables(record)));
  return process;
}

}  // namespace

std::string hostname_of(const Record& record) {
  if (utsname host{}; record.settings.namespaces.is_hosts(CLONE_NEWUTS) && ::uname(&host) == 0) {
    return host.nodename;
  }
  const std::string& chosen = record.settings.hostname;
  return chosen.empty() ? record.id.substr(0, short_id_length) : chosen;
}

std::string working_dir_of(const Record& record) {
  const std::string& chosen = record.settings.working_dir;
  return normal_guest_path("/" + (chosen.empty() ? record.image_config.working_dir : chosen));
}

std::string own_names_of(const Record& record) {
  const std::string& domain = record.settings.namespaces.domain_name;
  return domain.empty() ? hostname_of(record)
                        : fmt::format("{0}.{1} {0}", hostname_of(record), domain);
}

const std::string& user_of(const Record& record) {
  const Settings& settings = record.settings;
  const std::string& chosen = settings.user.empty() ? settings.isolation.kept_user : settings.user;
  return chosen.empty() ? record.image_config.user : chosen;
}

std::string stored_user_of(const Record& record) {
  const std::string& kept = record.settings.isolation.kept_user;
  return !kept.empty() && user_of(record) == kept ? "0:0" : user_of(record);
}

images::RunConfig run_config_of(const Record& record) {
  const Settings& settings = record.settings;
  images::RunConfig config = record.image_config;
  override_command(settings, config.entrypoint, config.cmd);
  if (!settings.user.empty()) {
    config.user = settings.user;
  }
  if (const HealthCheck& own = settings.service.health_check; own != HealthCheck{}) {
    config.healthcheck = merge_health_checks(own, config.healthcheck.value_or(HealthCheck{}));
  }
  if (settings.service.stop_signal != 0) {
    config.stop_signal = std::to_string(settings.service.stop_signal);
  }
  if (!settings.working_dir.empty()) {
    config.working_dir = settings.working_dir;
  }
  const std::set<std::string_view> unset(settings.unset_environment.begin(),
                                         settings.unset_environment.end());
  std::erase_if(config.env,
                [&](const std::string& entry) { return unset.contains(cut(entry, '=').before); });
  set_variables(config.env, to_entries(settings.environment));
  return config;
}

Words command_of(const Record& record) {
  Words words = record.image_config.entrypoint;
  Words cmd = record.image_config.cmd;
  override_command(record.settings, words, cmd);
  std::ranges::move(cmd, std::back_inserter(words));
  return words;
}

spec::Process main_process(const Record& record) {
  spec::Process process =
      process_of(record, record.settings.terminal ? std::optional(TerminalSize{}) : std::nullopt);
  process.args = command_of(record);
  if (!record.vnc_password.empty()) {
    set_variables(process.env, {fmt::format("{}={}", vnc_password_variable, record.vnc_password)});
  }
  return process;
}

spec::Process exec_process(const Record& record, spec::Process request) {
  spec::Process process = process_of(record, request.terminal);
  process.args = std::move(request.args);
  process.extra_input = std::move(request.extra_input);
  set_variables(process.env, request.env);
  if (!request.cwd.empty()) {
    process.cwd = request.cwd.starts_with('/') ? request.cwd : process.cwd + "/" + request.cwd;
  }
  if (!request.user.empty()) {
    process.user = request.user;
  }
  return with_defaults(std::move(process), container::OomRank::exec);
}

spec::Process with_defaults(spec::Process process, container::OomRank rank) {
  // Root is looked up like any other user, so that it gets the groups that the image gives it.
  if (process.user.empty()) {
    process.user = "0";
  }
  spec::Attributes& attributes = process.attributes;
  if (std::ranges::count(attributes.limits, RLIMIT_NOFILE, &spec::ResourceLimit::resource) == 0) {
    rlimit own{};
    check(::getrlimit(RLIMIT_NOFILE, &own), "read the limit on descriptors");
    const rlim_t soft = std::min(own.rlim_max, soft_descriptor_limit);
    attributes.limits.push_back({RLIMIT_NOFILE, "RLIMIT_NOFILE", soft, own.rlim_max});
  }
  if (!attributes.oom_score_adjustment) {
    attributes.oom_score_adjustment = container::oom_score_of(rank);
  }
  attributes.owns_created_cwd = true;
  return process;
}

Words to_entries(const Variables& variables) {
  Words entries;
  for (const auto& [name, value] : variables) {
    entries.push_back(fmt::format("{}={}", name, value));
  }
  return entries;
}

void set_variables(Words& environment, const Words& entries) {
  std::unordered_map<std::string, std::size_t> positions;
  for (std::size_t index = 0; index < environment.size(); ++index) {
    positions.emplace(cut(environment[index], '=').before, index);
  }
  for (const std::string& entry : entries) {
    const Cut parts = cut(entry, '=');
    if (!parts.before.empty() && parts.after) {
      const auto [position, is_new] = positions.emplace(parts.before, environment.size());
      (is_new ? environment.emplace_back() : environment[position->second]) = entry;
    }
  }
}

std::string resolve_guest_path(const Record& record, const std::string& path) {
  refuse_tilde(path);
  if (path.empty() || path.starts_with('/')) {
    return path;
  }
  return fmt::format("{}/{}", working_dir_of(record), path);
}

}  // namespace hutch::sandbox
