#include "runtime/config/egress.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/pem.hpp"
#include "base/text.hpp"
#include "netns/vaults.hpp"
#include "runtime/config/networks.hpp"
#include "runtime/config/settings.hpp"

namespace hutch::sandbox {
namespace {

constexpr std::size_t largest_ca_file = 1 << 20;
constexpr std::array<std::string_view, 5> mode_names = {"none", "unrestricted", "limited", "host",
                                                        "container"};
constexpr std::string_view shared_policy =
    "a sandbox on another's network has that one's policy and vaults; set them there";

void refuse_if(bool condition, std::string_view reason) {
  if (condition) {
    fail(ErrorCode::invalid_argument, "{}", reason);
  }
}

netns::Proxy parse_proxy(const ProxyConfig& config) {
  netns::Proxy proxy{
      .url = in_context("url", [&] { return netns::HttpUrl::parse(config.url); }),
      .hosts = in_context("hosts", [&] { return netns::parse_host_rules(config.hosts); }),
      .authorities =
          config.ca.empty()
              ? ""
              : in_context("ca", [&] { return read_pem_certificates(config.ca, largest_ca_file); }),
      .basic_auth = config.basic_auth,
      .client_certificate = config.client_certificate};
  refuse_if(proxy.url.path != "/", "its url must have no path");
  refuse_if(!proxy.client_certificate.empty() && !proxy.url.tls,
            "a client_certificate needs a url that begins with https://");
  for (const std::string& reference : {proxy.basic_auth, proxy.client_certificate}) {
    if (!reference.empty()) {
      (void)netns::vault_of(reference);
    }
  }
  return proxy;
}

void check_hosts_suit(NetworkMode mode, bool has_hosts) {
  if (has_hosts && mode != NetworkMode::limited) {
    fail(ErrorCode::invalid_argument,
         "allowed hosts are for the network 'limited', and this one is '{}'", name_of(mode));
  }
}

NetworkMode parse_changeable_mode(const std::string& name) {
  const std::optional<NetworkMode> mode = mode_named(name);
  if (!mode || mode == NetworkMode::host || mode == NetworkMode::container) {
    fail(ErrorCode::invalid_argument,
         "the network can change to none, limited or unrestricted, not to {}", quote(name));
  }
  return *mode;
}

}  // namespace

std::string_view name_of(NetworkMode mode) {
  return mode_names.at(static_cast<std::size_t>(mode));
}

std::optional<NetworkMode> choose_network(const SandboxConfig& config) {
  const std::optional<NetworkMode> named = find_named_mode(config);
  if (!named) {
    if (!config.allowed_hosts.empty() || config.allow_package_managers) {
      return NetworkMode::limited;
    }
    if (!config.network.empty() || !config.networks.empty()) {
      return std::nullopt;
    }
    const bool implied = !config.network_disabled || !config.ports.empty() || config.publish_all;
    return implied ? std::optional(NetworkMode::unrestricted) : std::nullopt;
  }
  return named;
}

EgressSettings choose_egress(const SandboxConfig& config, NetworkMode mode) {
  EgressSettings egress{.allow_package_managers = config.allow_package_managers};
  netns::Policy& policy = egress.policy;
  in_context("allowed_hosts", [&] { apply({.allow_hosts = config.allowed_hosts}, policy); });
  in_context("allowed_local_ports",
             [&] { apply({.allow_local_ports = config.allowed_local_ports}, policy); });
  policy.package_hosts =
      in_context("download_hosts", [&] { return netns::parse_host_rules(config.download_hosts); });
  if (config.proxy) {
    policy.proxy = in_context("proxy", [&] { return parse_proxy(*config.proxy); });
  }
  for (const std::string& vault : config.vaults) {
    netns::check_vault_name(vault);
    if (std::ranges::count(policy.vaults, vault) == 0) {
      policy.vaults.push_back(vault);
    }
  }

  check_hosts_suit(mode, !policy.allowed_hosts.empty() ||
                             (egress.allow_package_managers && mode == NetworkMode::none));
  refuse_if(!policy.package_hosts.empty() && !egress.allow_package_managers,
            "download_hosts are opened by allow_package_managers; set that, or use allowed_hosts");
  refuse_if(!policy.vaults.empty() && mode == NetworkMode::host,
            "on the host's network nothing can put a vault's secrets into requests; choose limited "
            "or unrestricted");
  refuse_if(policy.proxy && (mode == NetworkMode::host || mode == NetworkMode::none),
            "a proxy needs the network limited or unrestricted");
  refuse_if(
      mode == NetworkMode::container && (!policy.local_ports.empty() || !policy.vaults.empty() ||
                                         policy.proxy || egress.allow_package_managers),
      shared_policy);
  return egress;
}

void change_egress(const NetworkChange& change, Settings& settings) {
  const NetworkMode before = settings.network_mode();
  refuse_if(before == NetworkMode::container, shared_policy);
  refuse_if(before == NetworkMode::host && change.mode,
            "a sandbox on the host's network cannot leave it; create one with another network");
  refuse_if(before == NetworkMode::host && !change.revoke_local_ports.empty(),
            "on the host's network no port of the host can be closed");
  const NetworkMode mode = change.mode ? parse_changeable_mode(*change.mode) : before;
  check_hosts_suit(mode, !change.allow_hosts.empty() || !change.revoke_hosts.empty() ||
                             change.allow_package_managers.value_or(false));
  EgressSettings egress = settings.egress;
  // What was allowed for an earlier step must not come back unasked.
  if (mode != before) {
    egress.policy.allowed_hosts.clear();
    egress.allow_package_managers = false;
  }
  egress.allow_package_managers =
      change.allow_package_managers.value_or(egress.allow_package_managers);
  apply(change, egress.policy);
  settings.egress = std::move(egress);
  if (change.mode) {
    settings.network = mode;
  }
}

}  // namespace hutch::sandbox
