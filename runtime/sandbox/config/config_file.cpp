#include "runtime/sandbox/config/config_file.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include <yaml-cpp/yaml.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/sandbox/config/fields.hpp"
#include "runtime/workspace/request.hpp"

namespace hutch::sandbox {
namespace {

constexpr std::size_t largest_file = 1 << 20;

[[noreturn]] void expected(std::string_view what) {
  fail(ErrorCode::invalid_argument, "expected {}", what);
}

void read(const YAML::Node& node, std::string& field) {
  if (!node.IsScalar()) {
    expected("text");
  }
  field = node.Scalar();
}

void read(const YAML::Node& node, std::filesystem::path& field) {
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
  const auto number = parse_decimal(node.Scalar());
  if (!number) {
    expected("a number, such as 1.5");
  }
  field = *number;
}

void read(const YAML::Node& node, ProxyConfig& proxy);

template <class T>
void read(const YAML::Node& node, std::optional<T>& field) {
  read(node, field.emplace());
}

template <class T>
void read(const YAML::Node& node, std::vector<T>& field) {
  if (!node.IsSequence()) {
    expected("a list, such as [a, b]");
  }
  for (const YAML::Node& item : node) {
    read(item, field.emplace_back());
  }
}

template <class T>
void read(const YAML::Node& node, std::map<std::string, T>& field) {
  if (!node.IsMap()) {
    expected("names with values, such as {NAME: value}");
  }
  for (const auto& item : node) {
    const std::string& name = item.first.Scalar();
    if (field.contains(name)) {
      fail(ErrorCode::invalid_argument, "{} is given twice", quote(name));
    }
    in_context(quote(name), [&] { read(item.second, field[name]); });
  }
}

void read(const YAML::Node& node, ProxyConfig& proxy) {
  for_each_proxy_field(proxy, [&](const char* name, auto& field) {
    if (node[name]) {
      read(node[name], field);
    }
  });
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t column = 1; column < row.size(); ++column) {
      const std::size_t replaced = diagonal + (letter == to[column - 1] ? 0 : 1);
      diagonal =
          std::exchange(row[column], std::min({replaced, row[column] + 1, row[column - 1] + 1}));
    }
  }
  return row.back();
}

[[noreturn]] void refuse_key(const std::string& key) {
  std::vector<std::string_view> known = {"base"};
  const SandboxConfig any;
  for_each_field(any, [&](const char* name, const auto& /*field*/) { known.emplace_back(name); });
  const std::string wanted = to_lower(key.substr(0, 64));
  const auto nearest = std::ranges::min(
      known, {}, [&](std::string_view name) { return edit_distance(wanted, name); });
  fail(ErrorCode::invalid_argument, "unknown key {}; did you mean '{}'?", quote(key), nearest);
}

void apply_key(const std::string& key, const YAML::Node& value, SandboxConfig& config) {
  bool known = false;
  for_each_field(config, [&](std::string_view name, auto& field) {
    if (name == key) {
      known = true;
      if (!value.IsNull()) {
        in_context(name, [&] { read(value, field); });
      }
    }
  });
  if (!known) {
    refuse_key(key);
  }
}

/// JSON writes a character above U+FFFF as two escapes, which YAML knows only as one.
std::string join_surrogates(std::string_view json) {
  const auto unit_at = [&](std::size_t at) {
    const bool is_escape = at + 6 <= json.size() && json.substr(at, 2) == "\\u";
    return is_escape ? parse_integer<unsigned>(json.substr(at + 2, 4), 16).value_or(0) : 0;
  };
  std::string text;
  while (!json.empty()) {
    std::size_t length = json[0] == '\\' ? 2 : 1;
    if (unit_at(0) >> 10 == 0x36 && unit_at(6) >> 10 == 0x37) {
      text +=
          fmt::format("\\U{:08x}", 0x10000 + ((unit_at(0) & 0x3ff) << 10 | (unit_at(6) & 0x3ff)));
      length = 12;
    } else {
      text += json.substr(0, length);
    }
    json.remove_prefix(std::min(length, json.size()));
  }
  return text;
}

YAML::Node parse_document(std::string_view text) {
  try {
    std::vector<YAML::Node> documents =
        YAML::LoadAll(trim(text).ends_with('}') ? join_surrogates(text) : std::string(text));
    std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
    if (documents.size() != 1 || !documents[0].IsMap()) {
      const int line = documents.empty() ? 0 : documents.back().Mark().line;
      fail(ErrorCode::invalid_argument, "line {}: expected one set of keys, as in 'mem_limit: 1g'",
           line + 1);
    }
    return documents[0];
  } catch (const YAML::Exception& error) {
    fail(ErrorCode::invalid_argument, "line {}: it is neither YAML nor JSON: {}",
         error.mark.line + 1, printable(error.msg));
  }
}

void anchor_paths(const std::filesystem::path& directory, SandboxConfig& config) {
  if (!config.root.empty()) {
    config.root = directory / config.root;
  }
  for (std::filesystem::path& store : config.image_stores) {
    store = directory / store;
  }
  for (std::string& mount : config.mounts) {
    if (mount.starts_with('.')) {
      mount = directory / mount;
    }
  }
  for (std::filesystem::path& upload : config.uploads) {
    upload = upload.empty() ? upload : directory / upload;
  }
  for (std::vector<std::string>* bundles : {&config.skills, &config.plugins}) {
    for (std::string& bundle : *bundles) {
      bundle = workspace::anchor_bundle(bundle, directory);
    }
  }
  constexpr std::string_view seccomp = "seccomp=";
  for (std::string& option : config.security_opt) {
    if (option.starts_with(seccomp) && option != "seccomp=unconfined") {
      option = fmt::format("{}{}", seccomp, (directory / option.substr(seccomp.size())).string());
    }
  }
}

}  // namespace

void apply_config_text(std::string_view text, const std::string& directory, SandboxConfig& config) {
  std::set<std::string> seen;
  for (const auto& item : parse_document(text)) {
    const std::string key = item.first.Scalar() == "base" ? "image_name" : item.first.Scalar();
    in_context(fmt::format("line {}", item.first.Mark().line + 1), [&] {
      if (!seen.insert(key).second) {
        fail(ErrorCode::invalid_argument, "{} is given twice", quote(key));
      }
      apply_key(key, item.second, config);
    });
  }
  anchor_paths(directory, config);
}

void apply_config_file(const std::string& path, SandboxConfig& config) {
  const std::string text = read_file(current_directory, path, largest_file);
  const std::filesystem::path directory = std::filesystem::absolute(path).parent_path();
  in_context(quote(path), [&] { apply_config_text(text, directory, config); });
}

}  // namespace hutch::sandbox
