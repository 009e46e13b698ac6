#include "runtime/config/settings.hpp"

#include <algorithm>
#include <climits>

#include "base/error.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/config/build_steps.hpp"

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

void add_command(const SandboxConfig& config, Settings& settings) {
  if (!config.entrypoint_args.empty() && config.entrypoint.value_or("").empty()) {
    fail(ErrorCode::invalid_argument, "entrypoint_args needs an entrypoint");
  }
  settings.command = config.command;
  if (config.command.empty()) {
    settings.command =
        in_context("default_command", [&] { return split_shell_words(config.default_command); });
    settings.has_default_command = config.default_command == SandboxConfig{}.default_command;
  }
  if (!config.working_dir.empty()) {
    settings.working_dir =
        in_context("working_dir", [&] { return normal_guest_path(config.working_dir); });
  }
}

void add_network(const SandboxConfig& config, std::optional<int> host_port, Settings& settings) {
  settings.network = choose_network(config);
  settings.networking = choose_networks(config);
  if (settings.network == NetworkMode::container) {
    settings.namespaces.shared[CLONE_NEWNET] = settings.networking.container;
  }
  add_ports_and_hosts(config, settings);
  const auto number = [](const char* field, int port, int lowest) {
    return in_context(field,
                      [&] { return netns::parse_port_number(std::to_string(port), lowest); });
  };
  const std::uint16_t vnc_port = number("vnc_port", config.vnc_port, 1);
  if (host_port) {
    settings.host_port = {.host = number("host_port", *host_port, 0), .guest = vnc_port};
  }
  if ((settings.network == NetworkMode::host || settings.network == NetworkMode::container) &&
      (settings.publish_all || !settings.all_ports().empty())) {
    fail(ErrorCode::invalid_argument,
         "on {} network there are no ports to publish; drop them, or choose another network",
         settings.network == NetworkMode::host ? "the host's" : "another sandbox's");
  }
  settings.egress = choose_egress(config, settings.network_mode());
}

void add_mounts(const SandboxConfig& config, Settings& settings) {
  settings.mounts = parse_mounts(config);
  parse_each("device", config.devices, parse_device, settings.devices);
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

bool is_one_of(char letter, std::string_view letters) {
  return letters.find(letter) != std::string_view::npos;
}

char take(std::string_view& text) {
  if (text.empty()) {
    fail(ErrorCode::invalid_argument, "it ends inside quotes, or with a backslash");
  }
  const char first = text.front();
  text.remove_prefix(1);
  return first;
}

/// A backslash before a newline joins the lines.
void take_escaped(std::string_view& text, std::string& word) {
  if (const char letter = take(text); letter != '\n') {
    word += letter;
  }
}

void take_quoted(std::string_view& text, char closing, std::string& word) {
  for (char letter = take(text); letter != closing; letter = take(text)) {
    if (closing == '"' && letter == '\\' && !text.empty() && is_one_of(text[0], "\"\\$`\n")) {
      take_escaped(text, word);
    } else {
      word += letter;
    }
  }
}

}  // namespace

NetworkMode Settings::network_mode() const {
  const bool is_open = networking.is_explicit ? networking.leads_out() : host_port.has_value();
  return network.value_or(is_open ? NetworkMode::unrestricted : NetworkMode::none);
}

std::vector<netns::Port> Settings::all_ports() const {
  std::vector<netns::Port> all = ports;
  if (host_port) {
    all.push_back(*host_port);
  }
  return all;
}

Settings make_settings(const SandboxConfig& config, std::optional<int> host_port) {
  SandboxConfig::for_each_field([&](const char* name, auto member) {
    in_context(name, [&] { check_texts(config.*member); });
  });
  check_hostname(config.hostname);
  in_context("domainname", [&] { check_hostname(config.domainname); });

  Settings settings;
#define HUTCH_STORED_SETTING(type, name, initial, flag, rule) settings.name = config.name;
#include "hutch/settings.def"
  settings.image = image_reference(config);
  settings.environment_fingerprint = fingerprint_of(plan_environment(config));
  add_command(config, settings);
  settings.limits = choose_limits(config);
  settings.process = choose_process_settings(config);
  settings.namespaces = choose_namespaces(config);
  settings.session = make_session_settings(config);
  settings.service = make_service_settings(config);
  add_mounts(config, settings);
  add_network(config, host_port, settings);
  settings.isolation = choose_isolation(config, settings.network == NetworkMode::host);
  return settings;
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

std::vector<std::string> split_shell_words(std::string_view text) {
  std::vector<std::string> words;
  for (bool in_word = false; !text.empty();) {
    const char letter = take(text);
    if (letter == '\\' && text.starts_with('\n')) {
      take(text);
      continue;
    }
    if (is_one_of(letter, " \t\r\n")) {
      in_word = false;
      continue;
    }
    std::string& word = std::exchange(in_word, true) ? words.back() : words.emplace_back();
    if (is_one_of(letter, "'\"")) {
      take_quoted(text, letter, word);
    } else {
      word += letter == '\\' ? take(text) : letter;
    }
  }
  return words;
}

}  // namespace hutch::sandbox
