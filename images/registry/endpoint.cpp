#include "images/registry/endpoint.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/pem.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "base/variable.hpp"
#include "images/registry/environment.hpp"

namespace hutch::images {
namespace {

std::vector<std::string> list_in_variable(const char* name) {
  std::vector<std::string> items;
  const std::string value = variable(name);
  for (const std::string_view item : split(value, ',')) {
    if (!trim(item).empty()) {
      items.emplace_back(trim(item));
    }
  }
  return items;
}

/// Reads the certs.d directories that Docker and podman use.
std::string installed_authorities(const std::string& registry) {
  std::string pem;
  for (const std::string& parent : {containers_config_directory(), std::string("/etc/containers"),
                                    std::string("/etc/docker")}) {
    const std::string path = fmt::format("{}/certs.d/{}", parent, registry);
    if (parent.empty() || !is_readable(path)) {
      continue;
    }
    for (const std::string& name : list_directory(open_directory(current_directory, path))) {
      if (name.ends_with(".crt")) {
        pem += read_pem_certificates(fmt::format("{}/{}", path, name), default_file_limit);
      }
    }
  }
  return pem;
}

/// Parses "[http[s]://]HOST[:PORT][/PREFIX]".
Endpoint make_mirror(std::string_view text, const Reference& reference,
                     const RegistryOptions& options) {
  const Url url = Url::parse(text).value_or(Url::parse_without_scheme(text));
  const std::string prefix = url.path.substr(0, url.path.find_last_not_of('/') + 1);
  const std::string path = prefix + "/" + reference.repository;
  if (url.userinfo || !(url.scheme.empty() || url.is_http()) || !path.starts_with('/') ||
      !Reference::try_parse("localhost" + path)) {
    fail(ErrorCode::invalid_argument,
         "{} is not a mirror; expected [http[s]://]HOST[:PORT][/PREFIX]",
         quote(url.userinfo ? "...@" + url.host : text));
  }
  Endpoint mirror = make_endpoint(canonical_registry(url.host_and_port()), path.substr(1), options);
  if (url.is_http()) {
    mirror.scheme = url.uses_tls() ? Endpoint::Scheme::https : Endpoint::Scheme::http;
    mirror.plain_http = mirror.plain_http || !url.uses_tls();
  }
  return mirror;
}

}  // namespace

std::string Endpoint::host() const {
  return registry == docker_hub ? "registry-1.docker.io" : registry;
}

Endpoint make_endpoint(const std::string& registry, const std::string& repository,
                       const RegistryOptions& options) {
  Endpoint endpoint{.registry = registry,
                    .repository = repository,
                    .plain_http = options.plain_http,
                    .authorities = installed_authorities(registry)};
  for (const std::string& allowed : list_in_variable("HUTCH_PLAIN_HTTP")) {
    endpoint.plain_http = endpoint.plain_http || canonical_registry(allowed) == registry;
  }
  if (endpoint.plain_http || Url::parse_without_scheme(registry).is_loopback()) {
    endpoint.scheme = Endpoint::Scheme::https_or_http;
  }
  if (!options.ca_file.empty()) {
    endpoint.authorities += read_pem_certificates(options.ca_file, default_file_limit);
  }
  return endpoint;
}

std::vector<Endpoint> endpoints_for(const Reference& reference, const PullOptions& options) {
  std::vector<Endpoint> endpoints;
  for (const std::string& mirror : options.registry_mirrors) {
    endpoints.push_back(make_mirror(mirror, reference, options.registry));
  }
  for (const std::string& setting : list_in_variable("HUTCH_REGISTRY_MIRRORS")) {
    const auto [first, second] = cut(setting, '=');
    if (canonical_registry(second ? first : docker_hub) == reference.registry) {
      endpoints.push_back(make_mirror(second.value_or(first), reference, options.registry));
    }
  }
  endpoints.push_back(make_endpoint(reference.registry, reference.repository, options.registry));
  return endpoints;
}

}  // namespace hutch::images
