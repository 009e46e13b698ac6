#include "runtime/sandbox/environment/provisions.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "base/error.hpp"
#include "base/text.hpp"
#include "images/url_parts.hpp"
#include "netns/address_plan.hpp"
#include "netns/port.hpp"
#include "runtime/sandbox/authorities.hpp"

namespace hutch::sandbox {
namespace {

/// A URL's user or password, as apt's auth.conf takes it: with no escapes and no quotes.
std::string auth_word(std::string_view escaped) {
  std::string word;
  while (!escaped.empty()) {
    const std::string_view escape = escaped.substr(0, 3);
    const char* end = escape.data() + escape.size();
    unsigned char byte = 0;
    const bool is_escape = escape.size() == 3 && escape.front() == '%' &&
                           std::from_chars(escape.data() + 1, end, byte, 16).ptr == end;
    word += is_escape ? static_cast<char>(byte) : escaped.front();
    escaped.remove_prefix(is_escape ? escape.size() : 1);
  }
  if (word.find_first_of(" \t\r\n") != std::string::npos) {
    fail(ErrorCode::invalid_argument, "apt's auth.conf takes no user or password with white space");
  }
  return word;
}

class Planner {
 public:
  Planner(const HostSettings& host, bool on_host_network)
      : host_(host), on_host_network_(on_host_network) {}

  Provisions run() {
    for (const auto& [name, value] : host_.variables) {
      plan_.variables[name] = translate_each(value);
    }
    apt();
    npm();
    cargo();
    nuget();
    certificates();
    treat_host_as_loopback();
    return std::move(plan_);
  }

 private:
  /// A URL or path of the host, as the sandbox reaches it.
  std::string translate(std::string_view place) {
    for (const std::string_view prefix : {"file://", "file:", ""}) {
      if (place.starts_with(prefix) && place.substr(prefix.size()).starts_with('/')) {
        return std::string(prefix) + mount(std::string(place.substr(prefix.size())));
      }
    }
    const images::UrlParts url = images::split_url(place);
    if (on_host_network_ || !url.is_loopback()) {
      return std::string(place);
    }
    const int port = netns::parse_port_number(url.effective_port(), 1);
    if (std::ranges::count(plan_.local_ports, port) == 0) {
      plan_.local_ports.push_back(port);
    }
    return fmt::format("{}://{}{}:{}{}", url.scheme, url.credentials, netns::host_alias, port,
                       url.path);
  }

  /// For lists, with any of the separators that the tools use.
  std::string translate_each(std::string_view list) {
    std::string result;
    while (!list.empty()) {
      const std::size_t length = std::min(list.find_first_of(" ,|\n"), list.size());
      result += translate(list.substr(0, length));
      result += list.substr(length, 1);
      list.remove_prefix(std::min(length + 1, list.size()));
    }
    return result;
  }

  std::string mount(const std::string& path) {
    std::error_code ignored;
    if (!std::filesystem::is_directory(path, ignored)) {
      return path;
    }
    std::string guest = fmt::format("{}/mirror-{}", build_directory, plan_.mounts.size());
    plan_.mounts.push_back(fmt::format("{}:{}:ro", path, guest));
    return guest;
  }

  std::string add_file(std::string_view name, std::string content) {
    std::string path = fmt::format("{}/{}", build_directory, name);
    plan_.files[path] = std::move(content);
    return path;
  }

  /// The URL goes in the image's sources, which a script may copy, so its credentials go in `auth`.
  std::string apt_mirror(std::string_view mirror, std::string& auth) {
    std::string place = translate(mirror);
    const images::UrlParts url = images::split_url(place);
    const std::string credentials(url.credentials);
    if (credentials.empty()) {
      return place;
    }
    place.erase(place.find(credentials), credentials.size());
    const Cut login = cut(std::string_view(credentials).substr(0, credentials.size() - 1), ':');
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
      config += fmt::format("{} \"{}\";\n", key, translate(proxy));
    }
    config += fmt::format("Acquire::http::Proxy::{} \"DIRECT\";\n", netns::host_alias);
    if (!auth.empty()) {
      config += fmt::format("Dir::Etc::netrc \"{}\";\n", add_file("auth.conf", auth));
    }
    plan_.variables["APT_CONFIG"] = add_file("apt.conf", config);
  }

  /// A shell drops variables with such names.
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
    for (const char* name : authority_variables) {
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
    if (!plan_.local_ports.empty()) {
      append("no_proxy", ",");
      append("NO_PROXY", ",");
    }
    if (has_plain_local_index()) {
      append("PIP_TRUSTED_HOST", " ");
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

  const HostSettings& host_;
  const bool on_host_network_;
  Provisions plan_;
};

}  // namespace

Provisions plan_provisions(const HostSettings& host, bool on_host_network) {
  return in_context("the host's mirrors and proxies",
                    [&] { return Planner(host, on_host_network).run(); });
}

}  // namespace hutch::sandbox
