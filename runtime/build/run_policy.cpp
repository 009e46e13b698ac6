#include "runtime/build/run_policy.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "base/variable.hpp"
#include "images/host/settings.hpp"

namespace hutch::build {
namespace {

using sandbox::NetworkMode;

bool applies_to_builds(std::string_view setting) {
  constexpr std::string_view honoured =
      "root image_stores pull platform userns shm_size ulimits "
      "network network_disabled allowed_hosts allowed_local_ports proxy vaults extra_hosts "
      "dns dns_search dns_options "
      "mem_limit memswap_limit mem_reservation cpus cpu_period cpu_quota cpu_shares cpuset_cpus "
      "cpuset_mems pids_limit device_read_bps device_write_bps device_read_iops device_write_iops";
  static const std::vector<std::string_view> names = split(honoured, ' ');
  return std::ranges::count(names, setting) > 0;
}

void refuse_settings_for_running(const SandboxConfig& config) {
  const SandboxConfig defaults;
  SandboxConfig::for_each_field([&](const char* name, auto member) {
    if (config.*member != defaults.*member && !applies_to_builds(name)) {
      fail(ErrorCode::invalid_argument,
           "the setting {} does not apply to the steps of a Dockerfile; leave it unset", name);
    }
  });
  if (config.userns == "keep-id") {
    fail(ErrorCode::invalid_argument, "the userns of a build can only be 'host'");
  }
}

std::string choose_build_network(const SandboxConfig& config, bool host_network) {
  constexpr std::array modes = {"", "none", "unrestricted", "limited", "host"};
  if (std::ranges::count(modes, config.network) == 0) {
    fail(ErrorCode::invalid_argument,
         "a build's network is none, limited, unrestricted or host, not {}", quote(config.network));
  }
  if (host_network && !config.network.empty() && config.network != "host") {
    fail(ErrorCode::invalid_argument, "host_network contradicts the network {}",
         quote(config.network));
  }
  if (host_network) {
    return "host";
  }
  return config.network.empty() && config.allowed_hosts.empty() ? "unrestricted" : config.network;
}

sandbox::Variables host_proxy_variables() {
  const auto no_file = [](const std::string& /*path*/) { return std::string(); };
  sandbox::Variables variables = images::find_host_settings({variable, no_file}).variables;
  std::erase_if(variables, [](const auto& entry) {
    constexpr std::array names = {"http_proxy", "https_proxy", "all_proxy", "no_proxy"};
    return std::ranges::count(names, to_lower(entry.first)) == 0;
  });
  return variables;
}

bool sets_in_any_case(const std::vector<std::string>& entries, std::string_view name) {
  return std::ranges::any_of(entries, [&](const std::string& entry) {
    return to_lower(cut(entry, '=').before) == to_lower(name);
  });
}

}  // namespace

RunPolicy::RunPolicy(const SandboxConfig& config, bool host_network) {
  refuse_settings_for_running(config);
  SandboxConfig chosen = config;
  chosen.network = choose_build_network(config, host_network);
  standard_ = sandbox::make_settings(chosen);

  chosen.network = "none";
  chosen.allowed_hosts.clear();
  chosen.allowed_local_ports.clear();
  chosen.proxy.reset();
  chosen.vaults.clear();
  offline_ = sandbox::make_settings(chosen);
}

const sandbox::Settings& RunPolicy::base_for(const dockerfile::Run& step) const {
  return step.network == dockerfile::Run::Network::none ? offline_ : standard_;
}

void RunPolicy::check(const dockerfile::Run& step) const {
  if (step.network == dockerfile::Run::Network::host && standard_.network != NetworkMode::host) {
    fail(ErrorCode::invalid_argument,
         "the host's network is not allowed; to allow it, build with --network host");
  }
}

std::string RunPolicy::describe_network(const dockerfile::Run& step) const {
  const sandbox::Settings& settings = base_for(step);
  const netns::Policy& policy = settings.egress.policy;
  std::vector<std::string> words = {std::string(sandbox::name_of(settings.network_mode()))};
  for (const netns::HostRule& rule : policy.allowed_hosts) {
    words.push_back("host=" + rule.text());
  }
  for (const std::uint16_t port : policy.local_ports) {
    words.push_back(fmt::format("port={}", port));
  }
  for (const std::string& vault : policy.vaults) {
    words.push_back("vault=" + vault);
  }
  std::ranges::sort(words);
  return join(words, " ");
}

sandbox::Settings RunPolicy::settings_for(const dockerfile::Run& step) const {
  sandbox::Settings settings = base_for(step);
  settings.user = step.user;
  settings.working_dir = step.working_dir;
  return settings;
}

DownloadSettings RunPolicy::proxies_for(const dockerfile::Run& step) const {
  const sandbox::Settings& settings = base_for(step);
  const NetworkMode mode = settings.network_mode();
  // A step that could reach a proxy could reach any host, whatever its allow-list says.
  const bool is_open = mode == NetworkMode::unrestricted || mode == NetworkMode::host;
  sandbox::Variables variables =
      is_open && !settings.egress.policy.proxy ? host_proxy_variables() : sandbox::Variables();
  std::erase_if(variables, [&](const auto& variable) {
    return sets_in_any_case(step.env, variable.first) ||
           sets_in_any_case(step.proxy_env, variable.first);
  });
  for (const std::string& entry : step.proxy_env) {
    const Cut parts = cut(entry, '=');
    const std::string value(parts.after.value_or(""));
    // A password is found only in a whole URL.
    variables[std::string(parts.before)] =
        value.find('@') != std::string::npos ? with_default_scheme(value) : value;
  }

  DownloadSettings proxies =
      plan_proxies(variables, mode == NetworkMode::host, !settings.egress.policy.vaults.empty());
  // A proxy on the host's loopback adds a no_proxy, which must not hide the step's own.
  std::erase_if(proxies.variables, [&](const auto& variable) {
    return !variables.contains(variable.first) && sets_in_any_case(step.env, variable.first);
  });
  if (!is_open) {
    proxies.local_ports.clear();
  }
  if (mode == NetworkMode::none) {
    proxies.logins.clear();
  }
  if (!proxies.logins.empty()) {
    const std::lock_guard lock(mutex_);
    if (!host_authorities_) {
      host_authorities_ = images::read_host_settings({}).certificates;
    }
    proxies.authorities = *host_authorities_;
  }
  return proxies;
}

}  // namespace hutch::build
