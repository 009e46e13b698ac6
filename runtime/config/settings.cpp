#include "runtime/config/settings.hpp"

#include <algorithm>
#include <climits>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "images/reference.hpp"
#include "runtime/config/build_steps.hpp"
#include "runtime/config/fields.hpp"
#include "runtime/config/limits.hpp"
#include "runtime/config/shell_words.hpp"

namespace hutch::sandbox {
namespace {

template <class T>
void check_texts(const T& field) {
  if constexpr (std::derived_from<T, std::string>) {
    check_text(field);
  } else if constexpr (std::is_same_v<T, std::optional<std::string>>) {
    check_text(field.value_or(""));
  } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    std::ranges::for_each(field, check_text);
  } else if constexpr (std::is_same_v<T, Variables>) {
    check_variables(field);
    for (const auto& [name, value] : field) {
      check_text(name);
      check_text(value);
    }
  }
}

template <class T, class Parse>
void parse_each(std::string_view kind, const std::vector<std::string>& texts, Parse parse,
                std::vector<T>& results) {
  for (const std::string& text : texts) {
    results.push_back(
        in_context(fmt::format("the {} {}", kind, quote(text)), [&] { return parse(text); }));
  }
}

std::string image_reference(const SandboxConfig& config) {
  const std::string& name = config.image_name;
  const bool has_own_tag = split_path(name).name.find_first_of(":@") != std::string::npos;
  return has_own_tag || config.image_tag.empty() ? name : name + ":" + config.image_tag;
}

void add_network(const SandboxConfig& config, std::optional<int> host_port, Settings& settings) {
  settings.network = choose_network(config);
  parse_each("port", config.ports, netns::parse_port, settings.ports);
  const auto number = [](const char* field, int port, int lowest) {
    return in_context(field,
                      [&] { return netns::parse_port_number(std::to_string(port), lowest); });
  };
  const std::uint16_t vnc_port = number("vnc_port", config.vnc_port, 1);
  if (host_port) {
    settings.host_port = {.host = number("host_port", *host_port, 0), .guest = vnc_port};
  }
  if (settings.network == NetworkMode::host && !settings.all_ports().empty()) {
    fail(ErrorCode::invalid_argument,
         "on the host's network there are no ports to publish; drop them, or choose another "
         "network");
  }
  settings.egress = choose_egress(config, settings.network_mode());
}

void add_mounts(const SandboxConfig& config, Settings& settings) {
  parse_each("mount", config.mounts, parse_bind, settings.mounts);
  parse_each("tmpfs", config.tmpfs, parse_tmpfs, settings.mounts);
  parse_each("device", config.devices, parse_device, settings.devices);
  // A directory sorts before all that is below it.
  std::ranges::sort(settings.mounts, {}, &spec::Mount::destination);
  const auto twice = std::ranges::adjacent_find(settings.mounts, {}, &spec::Mount::destination);
  if (twice != settings.mounts.end()) {
    fail(ErrorCode::invalid_argument, "two mounts are on {}", quote(twice->destination));
  }
  if (config.shm_size) {
    settings.shm_size = in_context("shm_size", [&] { return parse_size(*config.shm_size); });
    if (settings.shm_size == 0) {
      fail(ErrorCode::invalid_argument, "shm_size must be more than 0");
    }
  }
}

void check_hostname(std::string_view name) {
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz0123456789-._";
  if (name.size() > HOST_NAME_MAX ||
      to_lower(name).find_first_not_of(letters) != std::string::npos) {
    fail(ErrorCode::invalid_argument,
         "the hostname {} must be at most {} letters, digits, dots, hyphens and underscores",
         quote(name), HOST_NAME_MAX);
  }
}

bool same_image(const std::string& one, const std::string& other) {
  const auto canonical = [](const std::string& name) {
    const auto reference = images::Reference::try_parse(name);
    return reference ? reference->canonical() : name;
  };
  return canonical(one) == canonical(other);
}

/// A sandbox that `host_port` put on a network is as good as one without, unless that was ruled
/// out.
bool same_network(const Settings& existing, const Settings& wanted) {
  return existing.network_mode() == wanted.network_mode() ||
         (!wanted.network && existing.network.value_or(NetworkMode::none) == NetworkMode::none);
}

}  // namespace

NetworkMode Settings::network_mode() const {
  return network.value_or(host_port ? NetworkMode::unrestricted : NetworkMode::none);
}

std::vector<netns::Port> Settings::all_ports() const {
  std::vector<netns::Port> all = ports;
  if (host_port) {
    all.push_back(*host_port);
  }
  return all;
}

Settings make_settings(const SandboxConfig& config, std::optional<int> host_port) {
  for_each_field(config, [](const char* name, const auto& field) {
    in_context(name, [&] { check_texts(field); });
  });
  check_hostname(config.hostname);
  Settings settings{
      .image = image_reference(config),
      .environment_fingerprint = fingerprint_of(plan_environment(config)),
      .entrypoint = config.entrypoint,
      .command =
          in_context("default_command", [&] { return split_shell_words(config.default_command); }),
      .has_default_command = config.default_command == SandboxConfig{}.default_command,
      .environment = config.environment,
      .user = config.user,
      .working_dir =
          config.working_dir.empty()
              ? ""
              : in_context("working_dir", [&] { return normal_guest_path(config.working_dir); }),
      .hostname = config.hostname,
      .limits = change_limits(default_limits(), {config.mem_limit, config.cpus, config.cpu_period,
                                                 config.cpu_quota, config.pids_limit}),
      .read_only = config.read_only,
      .labels = config.labels,
      .auto_remove = config.auto_remove,
      .remove_on_exit = config.remove_on_exit};
  settings.session = make_session_settings(config);
  add_mounts(config, settings);
  add_network(config, host_port, settings);
  settings.isolation = choose_isolation(config, settings.network == NetworkMode::host);
  return settings;
}

std::optional<std::string_view> find_difference(const Settings& existing, const Settings& wanted) {
  const Isolation& has = existing.isolation;
  const Isolation& asked = wanted.isolation;
  const std::initializer_list<std::pair<std::string_view, bool>> agreements = {
      {"image_name or image_tag", same_image(existing.image, wanted.image)},
      {"packages or setup_script",
       existing.environment_fingerprint == wanted.environment_fingerprint},
      {"mem_limit", existing.limits.memory == wanted.limits.memory},
      {"cpu_quota or cpus", existing.limits.cpu_quota == wanted.limits.cpu_quota},
      {"cpu_period", existing.limits.cpu_period == wanted.limits.cpu_period},
      {"pids_limit", existing.limits.pids == wanted.limits.pids},
      {"shm_size", existing.shm_size == wanted.shm_size},
      {"privileged", has.privileged == asked.privileged},
      {"ports", existing.ports == wanted.ports},
      {"network or network_disabled", same_network(existing, wanted)},
      {"userns", has.why_no_user_namespace.empty() == asked.why_no_user_namespace.empty()},
      {"cap_add or cap_drop", has.capabilities == asked.capabilities},
      {"security_opt",
       has.seccomp == asked.seccomp && has.no_new_privileges == asked.no_new_privileges},
      {"user", existing.user == wanted.user},
      {"mounts or tmpfs", existing.mounts == wanted.mounts},
      {"devices", existing.devices == wanted.devices},
      {"auto_remove", existing.auto_remove || !wanted.auto_remove},
      {"remove_on_exit", existing.remove_on_exit || !wanted.remove_on_exit},
      {"read_only", existing.read_only == wanted.read_only}};
  for (const auto& [field, agrees] : agreements) {
    if (!agrees) {
      return field;
    }
  }
  const auto in_network = find_difference(existing.egress, wanted.egress);
  return in_network ? in_network : find_difference(existing.session, wanted.session);
}

Settings compared_part(Settings settings) {
  settings.environment.clear();
  settings.labels.clear();
  settings.command.clear();
  return settings;
}

void check_text(std::string_view text) {
  // The text may be a secret, and is not shown.
  if (!is_utf8(text) || text.find('\0') != std::string_view::npos) {
    fail(ErrorCode::invalid_argument, "text must be UTF-8, without NUL characters");
  }
}

void check_variables(const Variables& variables) {
  for (const auto& variable : variables) {
    if (variable.first.empty() || variable.first.find('=') != std::string::npos) {
      fail(ErrorCode::invalid_argument, "a name must not be empty or hold '='");
    }
  }
}

void check_session_id(std::string_view id) {
  constexpr std::size_t longest = 256;
  if (id.empty() || id.size() > longest || printable(id) != id) {
    fail(ErrorCode::invalid_argument,
         "the session id {} must be 1 to {} bytes of UTF-8 without control characters",
         quote(id.substr(0, longest)), longest);
  }
}

}  // namespace hutch::sandbox
