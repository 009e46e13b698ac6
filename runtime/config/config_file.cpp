#include "runtime/config/config_file.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <functional>
#include <set>

#include <yaml-cpp/yaml.h>

#include "base/edit_distance.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "netns/policy/host_rule.hpp"
#include "runtime/config/isolation.hpp"
#include "runtime/config/mounts.hpp"
#include "runtime/config/yaml_document.hpp"
#include "runtime/security/capabilities.hpp"
#include "runtime/workspace/request.hpp"

namespace hutch::sandbox {
namespace {

constexpr std::size_t largest_config_file = 1 << 20;

[[noreturn]] void expected(std::string_view what) {
  fail(ErrorCode::invalid_argument, "expected {}", what);
}

void read(const YAML::Node& node, std::string& field) {
  if (node.IsNull()) {
    fail(ErrorCode::invalid_argument, "it has no value; write one in quotes, as in '' or 'null'");
  }
  if (!node.IsScalar()) {
    expected("text");
  }
  field = node.Scalar();
}

template <class Text>
requires std::same_as<Text, std::filesystem::path> || std::same_as<Text, StringWithDefault>
void read(const YAML::Node& node, Text& field) {
  std::string text;
  read(node, text);
  field = text;
}

void read(const YAML::Node& node, bool& field) {
  if (!YAML::convert<bool>::decode(node, field)) {
    expected("true or false");
  }
}

template <std::integral T>
void read(const YAML::Node& node, T& field) {
  const auto number = parse_integer<T>(node.Scalar());
  if (!number) {
    expected("a whole number");
  }
  field = *number;
}

void read(const YAML::Node& node, double& field) {
  const char* end = node.Scalar().data() + node.Scalar().size();
  const auto [stop, error] = std::from_chars(node.Scalar().data(), end, field);
  if (error != std::errc{} || stop != end || !std::isfinite(field)) {
    expected("a number, such as 1.5");
  }
}

template <class T>
void read(const YAML::Node& node, std::optional<T>& field) {
  read(node, field.emplace());
}

template <class T>
void read(const YAML::Node& node, std::vector<T>& field) {
  if (!node.IsSequence()) {
    expected("a list, such as [a, b]");
  }
  field.clear();
  for (const YAML::Node& item : node) {
    read(item, field.emplace_back());
  }
}

template <class T>
void read(const YAML::Node& node, std::map<std::string, T>& field) {
  if (!node.IsMap()) {
    expected("names with values, such as {NAME: value}");
  }
  field.clear();
  for (const auto& item : node) {
    const std::string& name = item.first.Scalar();
    if (field.contains(name)) {
      fail(ErrorCode::invalid_argument, "{} is given twice", quote(name));
    }
    in_context(quote(name), [&] { read(item.second, field[name]); });
  }
}

using Keys = std::vector<std::string_view>;

[[noreturn]] void fail_unknown_key(const std::string& key, const Keys& known) {
  const std::string wanted = to_lower(key.substr(0, 64));
  const auto nearest = std::ranges::min(
      known, {}, [&](std::string_view name) { return edit_distance(wanted, name); });
  fail(ErrorCode::invalid_argument, "unknown key {}; did you mean '{}'?", quote(key), nearest);
}

void at_line_of(const YAML::Node& node, const std::function<void()>& work) {
  in_context(fmt::format("line {}", node.Mark().line + 1), work);
}

bool is_among(const std::string& key, const Keys& keys) {
  return std::ranges::count(keys, key) > 0;
}

/// Hosted agent platforms nest some keys, and add others that mean nothing here.
class ConfigReader {
 public:
  explicit ConfigReader(SandboxConfig& config) : config_(config) {}

  void read_document(const YAML::Node& document) {
    const Keys about_hosted = {"archived_at", "created_at", "description", "id",
                               "metadata",    "name",       "type",        "updated_at"};
    const bool is_hosted = document["config"].IsDefined();
    for (const auto& item : document) {
      if (item.first.Scalar() == "config") {
        read_section(item.first, item.second, &ConfigReader::read_setting);
      } else if (!is_hosted || !is_among(item.first.Scalar(), about_hosted)) {
        read_setting(item.first, item.second);
      }
    }
  }

 private:
  using Node = const YAML::Node&;

  void read_section(Node key, Node section, void (ConfigReader::*read_item)(Node, Node)) {
    at_line_of(key, [&] {
      note_once(key.Scalar());
      if (!section.IsMap() && !section.IsNull()) {
        fail(ErrorCode::invalid_argument, "{}: expected keys with values", key.Scalar());
      }
    });
    for (const auto& item : section) {
      (this->*read_item)(item.first, item.second);
    }
  }

  void read_setting(Node key, Node value) {
    const std::string& name = key.Scalar();
    if (name == "networking") {
      read_section(key, value, &ConfigReader::read_networking);
    } else if (name == "proxy") {
      if (!value.IsNull()) {
        config_.proxy.emplace();
      }
      read_section(key, value, &ConfigReader::read_proxy);
    } else if (name != "type" || value.Scalar() != "cloud") {
      read_field(key, name == "base" ? "image_name" : name, value);
    }
  }

  void read_networking(Node key, Node value) {
    const Keys known = {"type",  "allowed_hosts", "allowed_local_ports", "allow_package_managers",
                        "proxy", "download_hosts"};
    const std::string& name = key.Scalar();
    if (name == "type") {
      read_field(key, "network", value);
    } else if (is_among(name, known)) {
      read_setting(key, value);
    } else if (name != "allow_mcp_servers") {
      at_line_of(key, [&] { fail_unknown_key(name, known); });
    }
  }

  void read_proxy(Node key, Node value) {
    read_one_of(*config_.proxy, {}, key, key.Scalar(), value);
  }

  void read_field(Node key, const std::string& name, Node value) {
    read_one_of(config_, {"base", "networking"}, key, name,
                name == "packages" ? without_empty_entries(value) : value);
  }

  void read_one_of(auto& target, Keys known, Node key, const std::string& name, Node value) {
    at_line_of(key, [&] {
      note_once(name);
      bool is_known = false;
      target.for_each_field([&](std::string_view field_name, auto member) {
        auto& field = target.*member;
        known.push_back(field_name);
        is_known |= field_name == name;
        // A proxy is a section, and never comes here.
        if constexpr (!std::is_same_v<decltype(field), std::optional<ProxyConfig>&>) {
          if (field_name == name && !value.IsNull()) {
            in_context(name, [&] { read(value, field); });
          }
        }
      });
      if (!is_known) {
        fail_unknown_key(name, known);
      }
    });
    if (is_among(name, {"allowed_hosts", "download_hosts", "hosts"})) {
      check_hosts(name, value);
    }
  }

  static YAML::Node without_empty_entries(Node packages) {
    if (!packages.IsMap()) {
      return packages;
    }
    YAML::Node lists(YAML::NodeType::Map);
    for (const auto& item : packages) {
      if (!item.second.IsNull() && (item.first.Scalar() != "type" || !item.second.IsScalar())) {
        lists.force_insert(item.first, item.second);
      }
    }
    return lists;
  }

  /// The hosts are checked again later, but their line numbers are known only here.
  static void check_hosts(const std::string& name, Node entries) {
    int position = 0;
    for (const YAML::Node& entry : entries) {
      at_line_of(entry, [&] {
        in_context(fmt::format("{}: entry {}, {}", name, ++position, quote(entry.Scalar())),
                   [&] { (void)netns::HostRule::parse(entry.Scalar()); });
      });
    }
  }

  void note_once(const std::string& name) {
    if (!seen_.insert(name).second) {
      fail(ErrorCode::invalid_argument, "{} is given twice", quote(name));
    }
  }

  SandboxConfig& config_;
  std::set<std::string> seen_;
};

void drop_replaced_health_check(const SandboxConfig& additions, SandboxConfig& config) {
  if (additions.no_healthcheck || !additions.health_cmd.empty() || !additions.health_argv.empty()) {
    config.health_cmd.clear();
    config.health_argv.clear();
    config.no_healthcheck = false;
  }
  if (additions.no_healthcheck) {
    config.health_interval = config.health_timeout = std::nullopt;
    config.health_start_period = config.health_start_interval = std::nullopt;
    config.health_retries.reset();
  }
}

}  // namespace

void apply_config_text(std::string_view text, const std::string& directory, SandboxConfig& config) {
  ConfigReader(config).read_document(parse_yaml_document(text));
  make_paths_absolute(directory, config);
}

void apply_config_file(const std::string& path, SandboxConfig& config) {
  const std::string text = read_file(current_directory, path, largest_config_file);
  const std::filesystem::path directory = std::filesystem::absolute(path).parent_path();
  in_context(quote(path), [&] { apply_config_text(text, directory, config); });
}

void make_paths_absolute(const std::filesystem::path& directory, SandboxConfig& config) {
  const auto absolute_path = [&](const std::string& path) -> std::string {
    refuse_tilde(path);
    return path.empty() ? path : (directory / path).string();
  };
  config.root = absolute_path(config.root);
  for (std::vector<std::filesystem::path>* paths : {&config.image_stores, &config.uploads}) {
    for (std::filesystem::path& path : *paths) {
      path = absolute_path(path);
    }
  }
  if (config.proxy) {
    config.proxy->ca = absolute_path(config.proxy->ca);
  }
  make_bind_sources_absolute(directory, config);
  for (std::vector<std::string>* bundles : {&config.skills, &config.plugins}) {
    for (std::string& bundle : *bundles) {
      bundle = workspace::resolve_bundle(bundle, directory);
    }
  }
  for (std::string& option : config.security_opt) {
    const std::string seccomp = option.starts_with("seccomp:") ? "seccomp:" : "seccomp=";
    const std::string value = option.starts_with(seccomp) ? option.substr(seccomp.size()) : "";
    if (!value.empty() && !is_seccomp_name(value)) {
      option = seccomp + absolute_path(value);
    }
  }
}

void drop_conflicts(const SandboxConfig& additions, SandboxConfig& config) {
  drop_replaced_mounts(additions, config);

  const auto drop_same_names = [&](std::vector<std::string> SandboxConfig::*list, auto name_of) {
    std::erase_if(config.*list, [&](const std::string& entry) {
      return std::ranges::any_of(additions.*list, [&](const std::string& added) {
        return name_of(added) == name_of(entry);
      });
    });
  };
  drop_same_names(&SandboxConfig::memory_stores,
                  [](const std::string& binding) { return cut(binding, ':').before; });
  drop_same_names(&SandboxConfig::devices,
                  [](const std::string& device) { return parse_device(device).guest_path; });

  if (additions.entrypoint) {
    config.entrypoint_args.clear();
  }
  drop_replaced_health_check(additions, config);

  // `cap_add` always wins over `cap_drop`, so an earlier addition must go for a later drop to work.
  const security::Capabilities all = security::all_capabilities();
  const security::Capabilities left =
      security::adjust_capabilities(all, all, {}, additions.cap_drop);
  std::erase_if(config.cap_add, [&](const std::string& name) {
    return (security::adjust_capabilities(0, all, std::vector<std::string>{name}, {}) & left) == 0;
  });
}

}  // namespace hutch::sandbox
