#include "runtime/build/download_settings.hpp"

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/no_proxy.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "images/trust_bundles.hpp"
#include "netns/address_plan.hpp"
#include "netns/ports/port.hpp"
#include "runtime/build/logins.hpp"
#include "runtime/config/mount_syntax.hpp"

namespace hutch::build {
namespace {

/// Returns a URL's user or password as apt's auth.conf takes it, with no escapes and no quotes.
std::string auth_word(std::string_view escaped) {
  std::string word = percent_decode(escaped);
  if (word.find_first_of(" \t\r\n") != std::string::npos) {
    fail(ErrorCode::invalid_argument, "apt's auth.conf takes no user or password with white space");
  }
  return word;
}

/// Rewrites no_proxy in the forms that all tools understand: a name, or a dot and a domain.
std::string portable_no_proxy(std::string list, const std::vector<std::string>& mirrors) {
  std::ranges::replace(list, ' ', ',');
  std::vector<std::string> entries;
  for (const std::string_view entry : split(list, ',')) {
    if (entry == "*") {
      return "*";
    }
    if (!entry.empty()) {
      entries.emplace_back(entry.substr(entry.starts_with("*.") ? 1 : 0));
    }
  }
  // curl and apt know no ports, and apt no ranges, so a mirror that those cover is named too.
  std::map<std::string, bool> is_exempt;
  for (const std::string& mirror : mirrors) {
    const Url url = Url::parse(mirror).value();
    is_exempt.emplace(url.host, true).first->second &=
        bypasses_proxy(list, url.host, url.port_number());
  }
  for (const auto& [host, exempt] : is_exempt) {
    if (exempt && std::ranges::count(entries, host) == 0) {
      entries.push_back(host);
    }
  }
  return join(entries, ",");
}

class Planner {
 public:
  Planner(const images::HostSettings& host, bool on_host_network)
      : host_(host), on_host_network_(on_host_network) {}

  DownloadSettings run() {
    variables();
    apt();
    npm();
    cargo();
    nuget();
    certificates();
    treat_host_as_loopback();
    keep_logins();
    return std::move(plan_);
  }

  DownloadSettings run_for_proxies(bool has_vaults) {
    variables();
    treat_host_as_loopback();
    plan_.logins = has_vaults ? logins_.all() : logins_.secrets();
    return std::move(plan_);
  }

 private:
  void variables() {
    for (const auto& [name, value] : host_.variables) {
      plan_.variables[name] = translate_variable(name, value);
    }
  }

  /// Returns a mirror's URL or path as the sandbox will see it.
  std::string translate(std::string_view place) {
    return on_host_network_ ? locate(place) : logins_.take_from_mirror(locate(place));
  }

  std::string translate_proxy(std::string_view url) {
    return on_host_network_ ? locate(url) : logins_.take_from_proxy(locate(url));
  }

  /// Returns the URL or path by which the sandbox reaches a URL or path of the host.
  std::string locate(std::string_view place) {
    for (const std::string_view prefix : {"file://", "file:", ""}) {
      if (place.starts_with(prefix) && place.substr(prefix.size()).starts_with('/')) {
        return std::string(prefix) + mount(std::string(place.substr(prefix.size())));
      }
    }
    Url url = Url::parse(place).value_or(Url());
    if (on_host_network_ || !url.is_loopback()) {
      return std::string(place);
    }
    const int port =
        netns::parse_port_number(url.port.empty() ? std::to_string(url.port_number()) : url.port);
    if (std::ranges::count(plan_.local_ports, port) == 0) {
      plan_.local_ports.push_back(port);
    }
    url.host = netns::host_alias;
    url.port = std::to_string(port);
    return url.text();
  }

  std::string translate_variable(const std::string& name, std::string_view value) {
    if (images::names_a_proxy(name)) {
      return translate_proxy(value);
    }
    if (to_lower(name) == "no_proxy") {
      return portable_no_proxy(std::string(value), host_.mirrors());
    }
    std::string result;
    for (const std::string_view item : images::items_of(name, value)) {
      result += translate(item);
      result += value.substr(item.data() - value.data() + item.size(), 1);
    }
    return result;
  }

  std::string mount(const std::string& path) {
    std::error_code ignored;
    if (!std::filesystem::is_directory(path, ignored)) {
      return path;
    }
    std::string guest = fmt::format("{}/mirror-{}", build_directory, plan_.mounts.size());
    plan_.mounts.push_back(
        sandbox::with_mount_source(fmt::format("type=bind,target={},readonly", guest), path));
    return guest;
  }

  std::string add_file(std::string_view name, std::string content) {
    std::string path = fmt::format("{}/{}", build_directory, name);
    plan_.files[path] = std::move(content);
    return path;
  }

  /// The URL goes in the image's sources, which a script may copy. So on the host's network, where
  /// it still has its credentials, they go in `auth`.
  std::string apt_mirror(std::string_view mirror, std::string& auth) {
    std::string place = translate(mirror);
    const std::optional<Url> url = Url::parse(place);
    if (!url || !url->userinfo) {
      return place;
    }
    place = url->text_without_userinfo();
    const Cut login = cut(*url->userinfo, ':');
    const std::string password = auth_word(login.after.value_or(""));
    auth += fmt::format("machine {}{} login {}{}{}\n", place, place.ends_with('/') ? "" : "/",
                        auth_word(login.before), password.empty() ? "" : " password ", password);
    return place;
  }

  void apt() {
    std::string auth;
    plan_.variables["HUTCH_DEBIAN_MIRROR"] = apt_mirror(host_.apt_mirrors.debian, auth);
    plan_.variables["HUTCH_SECURITY_MIRROR"] = apt_mirror(host_.apt_mirrors.debian_security, auth);
    plan_.variables["HUTCH_UBUNTU_MIRROR"] = apt_mirror(host_.apt_mirrors.ubuntu, auth);
    std::string config = fmt::format("Acquire::https::CaInfo \"{}/ca.pem\";\n", build_directory);
    for (const auto& [key, proxy] : host_.apt_proxies) {
      config += fmt::format("{} \"{}\";\n", key, translate_proxy(proxy));
    }
    config += fmt::format("Acquire::http::Proxy::{} \"DIRECT\";\n", netns::host_alias);
    if (!auth.empty()) {
      config += fmt::format("Dir::Etc::netrc \"{}\";\n", add_file("auth.conf", auth));
    }
    plan_.variables["APT_CONFIG"] = add_file("apt.conf", config);
  }

  /// npm's scopes go in a file, since a shell drops variables with names such as theirs.
  void npm() {
    std::string scopes;
    for (const auto& [key, url] : host_.npm_scopes) {
      scopes += fmt::format("{}={}\n", key, translate(url));
    }
    if (!scopes.empty()) {
      add_file("npm-scopes", scopes);
    }
  }

  /// cargo and NuGet take no source from the environment, but look in each directory up to the
  /// root.
  void cargo() {
    for (const auto& [name, values] : host_.cargo_sources) {
      std::string& config = plan_.files["/.cargo/config.toml"];
      config += fmt::format("[source.'{}']\n", name);
      for (const auto& [key, value] : values) {
        config += fmt::format("{} = '{}'\n", key, translate(value));
      }
    }
  }

  void nuget() {
    std::string sources;
    for (const std::string& source : host_.nuget_sources) {
      sources += fmt::format(R"(<add key="host-{}" value="{}" allowInsecureConnections="true"/>)",
                             sources.size(), translate(source));
    }
    if (!sources.empty()) {
      plan_.files["/NuGet.Config"] = fmt::format(
          "<configuration><packageSources><clear/>{}</packageSources></configuration>\n", sources);
    }
  }

  void certificates() {
    const std::string bundle = add_file("ca.pem", host_.certificates);
    for (const char* name : images::authority_variables) {
      plan_.variables[name] = bundle;
    }
    plan_.variables["WGETRC"] = add_file("wgetrc", fmt::format("ca_certificate = {}\n", bundle));
  }

  /// No proxy knows the host by this name, and pip takes plain HTTP only from loopback.
  void treat_host_as_loopback() {
    const auto append = [&](const char* name, const char* separator) {
      std::string& list = plan_.variables[name];
      list += fmt::format("{}{}", list.empty() ? "" : separator, netns::host_alias);
    };
    if (!plan_.local_ports.empty() && plan_.variables["no_proxy"] != "*") {
      append("no_proxy", ",");
      append("NO_PROXY", ",");
    }
    if (has_plain_local_index()) {
      append("PIP_TRUSTED_HOST", " ");
    }
  }

  void keep_logins() {
    plan_.logins = logins_.secrets();
    plan_.authorities = host_.certificates;
    // A client would resolve a mirror's name to an address that only the gateway knows.
    constexpr std::string_view resolves_locally = "socks5://";
    for (auto& [name, value] : plan_.variables) {
      if (logins_.has_any_for_a_mirror() && value.starts_with(resolves_locally)) {
        value.replace(0, resolves_locally.size(), "socks5h://");
      }
    }
  }

  [[nodiscard]] bool has_plain_local_index() const {
    return std::ranges::any_of(plan_.variables, [](const auto& variable) {
      const std::string& value = variable.second;
      return variable.first.starts_with("PIP_") &&
             value.find(netns::host_alias) != std::string::npos &&
             value.find("http://") != std::string::npos;
    });
  }

  const images::HostSettings& host_;
  const bool on_host_network_;
  Logins logins_;
  DownloadSettings plan_;
};

}  // namespace

DownloadSettings plan_downloads(const images::HostSettings& host, bool on_host_network) {
  return in_context("the host's mirrors and proxies",
                    [&] { return Planner(host, on_host_network).run(); });
}

DownloadSettings plan_proxies(const std::map<std::string, std::string>& variables,
                              bool on_host_network, bool has_vaults) {
  const images::HostSettings host{.variables = variables};
  return in_context("the proxies",
                    [&] { return Planner(host, on_host_network).run_for_proxies(has_vaults); });
}

}  // namespace hutch::build
