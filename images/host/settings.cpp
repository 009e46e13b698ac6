#include "images/host/settings.hpp"

#include <algorithm>
#include <set>

#include <yaml-cpp/yaml.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/pem.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "base/variable.hpp"
#include "images/trust_bundles.hpp"

namespace hutch::images {
namespace {

using Values = HostSettings::Values;
using Words = std::vector<std::string>;

std::string_view unquoted(std::string_view value) {
  const bool quoted = value.starts_with('"') || value.starts_with('\'');
  return quoted ? cut(value.substr(1), value.front()).before : value;
}

/// pip also takes KEY: VALUE, and a line that is indented further goes on with the value above it.
enum class Dialect { plain, pip };

/// Parses sections of KEY = VALUE, as pip, npm, Go and cargo write them.
std::map<std::string, Values> parse_sections(std::string_view text,
                                             Dialect dialect = Dialect::plain) {
  std::map<std::string, Values> sections;
  std::string section;
  std::string* last = nullptr;
  std::size_t last_indent = 0;
  for (const std::string_view raw : split(text, '\n')) {
    const std::string_view line = trim(raw);
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) {
      continue;
    }
    const std::size_t indent = raw.find(line);
    const std::size_t key_end = line.find_first_of(dialect == Dialect::pip ? "=:" : "=");
    if (dialect == Dialect::pip && last != nullptr && indent > last_indent) {
      *last += fmt::format("{}{}", last->empty() ? "" : " ", line);
    } else if (line.starts_with('[')) {
      section = trim(cut(line.substr(1), ']').before);
      last = nullptr;
    } else if (key_end != std::string_view::npos) {
      last = &sections[section][std::string(trim(line.substr(0, key_end)))];
      *last = unquoted(trim(line.substr(key_end + 1)));
      last_indent = indent;
    }
  }
  return sections;
}

/// Returns each piece of `text` that lies between an `open` and the next `close`.
std::vector<std::string_view> pieces_between(std::string_view text, std::string_view open,
                                             std::string_view close) {
  std::vector<std::string_view> pieces;
  for (std::size_t at = text.find(open); at != std::string_view::npos; at = text.find(open)) {
    text.remove_prefix(at + open.size());
    if (const std::size_t end = text.find(close); end != std::string_view::npos) {
      pieces.push_back(text.substr(0, end));
    }
  }
  return pieces;
}

/// Knows where each tool keeps its settings. A later file wins, and a variable wins over all.
class SettingsReader {
 public:
  explicit SettingsReader(const HostFiles& host)
      : host_(host),
        home_(host.variable("HOME")),
        config_home_(variable_or("XDG_CONFIG_HOME", home_ + "/.config")) {}

  HostSettings run() {
    proxies();
    apt();
    pip();
    npm();
    go();
    conda();
    cargo();
    nuget();
    certificates();
    return std::move(found_);
  }

 private:
  std::string variable_or(const std::string& name, const std::string& fallback) const {
    const std::string value = host_.variable(name);
    return value.empty() ? fallback : value;
  }

  void set(const std::string& name, const std::string& value) {
    if (!value.empty()) {
      // npm takes these two words for "no proxy".
      const bool is_proxy = names_a_proxy(name) && value != "null" && value != "false";
      found_.variables[name] = is_proxy ? with_default_scheme(value) : value;
    }
  }

  /// Some tools read these variables in lower case, and others in upper case.
  void proxies() {
    for (const std::string name : {"http_proxy", "https_proxy", "all_proxy", "no_proxy"}) {
      const std::string value = variable_or(name, host_.variable(to_upper(name)));
      set(name, value);
      set(to_upper(name), value);
    }
  }

  void apt() {
    for (const std::string_view line : split(host_.apt_transport, '\n')) {
      const auto [key, value] = cut(line, ' ');
      const std::string lower = to_lower(key);
      if (lower.ends_with("::proxy") || lower.find("::proxy::") != std::string::npos) {
        found_.apt_proxies[std::string(key)] = unquoted(value.value_or(""));
      } else if (lower.ends_with("::cainfo")) {
        authorities_.emplace_back(unquoted(value.value_or("")));
      }
    }
  }

  void pip() {
    Values options;
    for (const std::string& path :
         Words{"/etc/xdg/pip/pip.conf", "/etc/pip.conf", home_ + "/.pip/pip.conf",
               config_home_ + "/pip/pip.conf", host_.variable("PIP_CONFIG_FILE")}) {
      auto sections = parse_sections(host_.file(path), Dialect::pip);
      for (const char* section : {"global", "install"}) {
        for (const auto& [key, value] : sections[section]) {
          std::string name = "PIP_" + to_upper(key);
          std::ranges::replace(name, '-', '_');
          options[name] = value;
        }
      }
    }
    for (const char* name : {"PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS",
                             "PIP_NO_INDEX", "PIP_TRUSTED_HOST", "PIP_PROXY"}) {
      set(name, variable_or(name, options[name]));
    }
    set("UV_DEFAULT_INDEX",
        variable_or("UV_DEFAULT_INDEX", variable_or("PIP_INDEX_URL", options["PIP_INDEX_URL"])));
    authorities_.push_back(variable_or("PIP_CERT", options["PIP_CERT"]));
  }

  std::string npm_variable_or(const std::string& key, const std::string& fallback) const {
    std::string name = "npm_config_" + key;
    std::ranges::replace(name, '-', '_');
    return variable_or(name, variable_or(to_upper(name), fallback));
  }

  void npm() {
    Values options =
        parse_sections(host_.file(npm_variable_or("userconfig", home_ + "/.npmrc")))[""];
    for (const char* path : {"/usr/local/etc/npmrc", "/usr/etc/npmrc", "/etc/npmrc"}) {
      options.merge(parse_sections(host_.file(path))[""]);
    }
    set("npm_config_registry", npm_variable_or("registry", options["registry"]));
    for (const auto& [key, url] : options) {
      if (key.starts_with('@') && key.ends_with(":registry")) {
        found_.npm_scopes[key] = url;
      }
    }
    set("npm_config_proxy", npm_variable_or("proxy", options["proxy"]));
    set("npm_config_https_proxy", npm_variable_or("https-proxy", options["https-proxy"]));
    authorities_.push_back(npm_variable_or("cafile", options["cafile"]));
  }

  void go() {
    Values options = parse_sections(host_.file(variable_or("GOENV", config_home_ + "/go/env")))[""];
    for (const char* name : {"GOPROXY", "GOSUMDB", "GONOSUMDB", "GONOPROXY", "GOPRIVATE"}) {
      set(name, variable_or(name, options[name]));
    }
  }

  /// Takes only a mirror of conda-forge, since other channels could change what a name means.
  void conda() {
    const auto offer = [&](const std::string& url) {
      if (Url::parse(url) && split_path(url).name.starts_with("conda-forge")) {
        set("CONDA_CHANNELS", url);
      }
    };
    const auto offer_below = [&](const std::string& base) {
      offer(base + (base.ends_with('/') ? "" : "/") + "conda-forge");
    };
    for (const std::string& path : Words{"/etc/conda/.condarc", home_ + "/.condarc",
                                         home_ + "/.mambarc", host_.variable("CONDARC")}) {
      try {
        YAML::Node rc = YAML::Load(host_.file(path));
        offer_below(rc["channel_alias"].as<std::string>(""));
        offer_below(rc["custom_channels"]["conda-forge"].as<std::string>(""));
        offer(rc["mirrored_channels"]["conda-forge"][0].as<std::string>(""));
        std::ranges::for_each(rc["channels"].as<Words>(Words()), offer);
        authorities_.push_back(rc["ssl_verify"].as<std::string>(""));
      } catch (const YAML::Exception& error) {
        fail(ErrorCode::invalid_argument, "cannot read {}: {}", quote(path), printable(error.msg));
      }
    }
    offer_below(host_.variable("CONDA_CHANNEL_ALIAS"));
    const std::string channels = host_.variable("CONDA_CHANNELS");
    for (const std::string_view channel : split(channels, ',')) {
      offer(std::string(trim(channel)));
    }
  }

  void cargo() {
    const std::string home = variable_or("CARGO_HOME", home_ + "/.cargo");
    auto tables =
        parse_sections(host_.file(home + "/config.toml") + "\n" + host_.file(home + "/config"));
    constexpr std::string_view prefix = "source.";
    for (const auto& [name, values] : tables) {
      if (name.starts_with(prefix)) {
        found_.cargo_sources[std::string(unquoted(name.substr(prefix.size())))] = values;
      }
    }
    set("CARGO_HTTP_PROXY", variable_or("CARGO_HTTP_PROXY", tables["http"]["proxy"]));
    authorities_.push_back(variable_or("CARGO_HTTP_CAINFO", tables["http"]["cainfo"]));
  }

  void nuget() {
    std::string config = host_.file(home_ + "/.nuget/NuGet/NuGet.Config");
    for (std::size_t at = config.find("<!--"); at != std::string::npos; at = config.find("<!--")) {
      config.erase(at, config.find("-->", at) - at);
    }
    for (const auto list : pieces_between(config, "<packageSources>", "</packageSources>")) {
      for (const std::string_view source : pieces_between(list, "value=\"", "\"")) {
        found_.nuget_sources.emplace_back(source);
      }
    }
  }

  void certificates() {
    for (const char* name : authority_variables) {
      authorities_.push_back(host_.variable(name));
    }
    authorities_.insert(authorities_.end(), images::system_bundles.begin(),
                        images::system_bundles.end());
    std::set<std::string> seen;
    for (const std::string& path : std::set(authorities_.begin(), authorities_.end())) {
      for (const std::string& certificate : parse_pem_certificates(host_.file(path)).whole) {
        if (seen.insert(certificate).second) {
          found_.certificates += certificate;
        }
      }
    }
  }

  const HostFiles& host_;
  const std::string home_;
  const std::string config_home_;
  /// Paths of PEM files.
  Words authorities_;
  HostSettings found_;
};

/// An unreadable file is skipped, as the tools themselves do.
std::string readable_file(const std::string& path) {
  try {
    return path.starts_with('/') ? read_file(current_directory, path) : "";
  } catch (const Error&) {
    return "";
  }
}

}  // namespace

bool names_a_proxy(std::string_view variable) {
  const std::string name = to_lower(variable);
  return name.ends_with("_proxy") && name != "no_proxy";
}

std::vector<std::string_view> items_of(std::string_view variable, std::string_view value) {
  // In the other variables, a comma may be part of a password.
  const char* separators = variable == "GOPROXY" ? ",|" : " \t\n";
  std::vector<std::string_view> items;
  while (!value.empty()) {
    items.push_back(value.substr(0, value.find_first_of(separators)));
    value.remove_prefix(std::min(items.back().size() + 1, value.size()));
  }
  return items;
}

std::vector<std::string> HostSettings::mirrors() const {
  Words urls = {apt_mirrors.debian, apt_mirrors.debian_security, apt_mirrors.ubuntu};
  for (const auto& [name, value] : variables) {
    if (!names_a_proxy(name)) {
      std::ranges::transform(items_of(name, value), std::back_inserter(urls),
                             [](std::string_view item) { return std::string(item); });
    }
  }
  for (const auto& scope : npm_scopes) {
    urls.push_back(scope.second);
  }
  for (const auto& source : cargo_sources) {
    for (const auto& entry : source.second) {
      urls.push_back(entry.second);
    }
  }
  urls.insert(urls.end(), nuget_sources.begin(), nuget_sources.end());
  std::erase_if(urls, [](const std::string& url) { return !Url::parse(url); });
  return urls;
}

HostSettings find_host_settings(const HostFiles& host) {
  return SettingsReader(host).run();
}

HostSettings read_host_settings(const std::string& debian_mirror) {
  HostSettings settings =
      find_host_settings({variable, readable_file, images::host_apt_transport()});
  settings.apt_mirrors = images::choose_apt_mirrors(debian_mirror);
  return settings;
}

}  // namespace hutch::images
