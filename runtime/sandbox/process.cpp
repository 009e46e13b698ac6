#include "runtime/sandbox/process.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runtime/sandbox/image_requests.hpp"
#include "runtime/sandbox/network.hpp"

namespace hutch::sandbox {
namespace {

using Words = std::vector<std::string>;

void set_variables(Words& environment, const Words& entries) {
  for (const std::string& entry : entries) {
    set_variable(environment, entry);
  }
}

spec::Process process_of(const Record& record, std::optional<TerminalSize> terminal) {
  const images::RunConfig config = run_config_of(record);
  spec::Process process{.args = config.entrypoint,
                        .env = {images::default_path_entry, "HOSTNAME=" + hostname_of(record)},
                        .cwd = normal_guest_path("/" + config.working_dir),
                        .user = config.user,
                        .terminal = terminal};
  process.args.insert(process.args.end(), config.cmd.begin(), config.cmd.end());
  if (terminal) {
    process.env.emplace_back("TERM=xterm");
  }
  set_variables(process.env, config.env);
  for (const auto& [name, value] : network_variables(record)) {
    set_variable(process.env, fmt::format("{}={}", name, value));
  }
  return process;
}

}  // namespace

std::string hostname_of(const Record& record) {
  const std::string& chosen = record.settings.hostname;
  return chosen.empty() ? record.id.substr(0, short_id_length) : chosen;
}

images::RunConfig run_config_of(const Record& record) {
  const Settings& settings = record.settings;
  images::RunConfig config = record.image_config;
  if (settings.entrypoint) {
    config.entrypoint = settings.entrypoint->empty() ? Words{} : Words{*settings.entrypoint};
  }
  // The image's Cmd is meant for the image's Entrypoint, and goes with it.
  if (settings.entrypoint || !settings.command.empty()) {
    config.cmd = settings.command;
  }
  if (!settings.user.empty()) {
    config.user = settings.user;
  }
  if (!settings.working_dir.empty()) {
    config.working_dir = settings.working_dir;
  }
  for (const auto& [name, value] : settings.environment) {
    set_variable(config.env, fmt::format("{}={}", name, value));
  }
  return config;
}

spec::Process main_process(const Record& record) {
  spec::Process process =
      process_of(record, record.settings.terminal ? std::optional(TerminalSize{}) : std::nullopt);
  // It is no part of the run config, or a commit would hand it to every sandbox of the new image.
  if (!record.vnc_password.empty()) {
    set_variable(process.env, fmt::format("{}={}", vnc_password_variable, record.vnc_password));
  }
  return process;
}

spec::Process exec_process(const Record& record, spec::Process request) {
  spec::Process process = process_of(record, request.terminal);
  process.args = std::move(request.args);
  set_variables(process.env, request.env);
  if (!request.cwd.empty()) {
    process.cwd = request.cwd.starts_with('/') ? request.cwd : process.cwd + "/" + request.cwd;
  }
  if (!request.user.empty()) {
    process.user = request.user;
  }
  return process;
}

void set_variable(std::vector<std::string>& environment, const std::string& entry) {
  const Cut parts = cut(entry, '=');
  if (parts.before.empty() || !parts.after) {
    return;
  }
  const auto earlier = std::ranges::find(
      environment, parts.before, [](const std::string& other) { return cut(other, '=').before; });
  (earlier != environment.end() ? *earlier : environment.emplace_back()) = entry;
}

}  // namespace hutch::sandbox
