#include "runtime/sandbox/plan/network.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "images/host_settings.hpp"
#include "images/labels.hpp"
#include "images/package_hosts.hpp"
#include "images/trust_bundles.hpp"
#include "netns/vaults.hpp"
#include "runtime/sandbox/state/store.hpp"

namespace hutch::sandbox {
namespace {

/// These may come from an image, so an entry is ignored unless it names exactly one host.
netns::HostRules parse_package_hosts(std::string_view entries) {
  netns::HostRules rules;
  for (const std::string_view entry : split(entries, ' ')) {
    try {
      for (const std::uint16_t default_port : {std::uint16_t{80}, std::uint16_t{443}}) {
        const auto rule = netns::HostRule::parse(netns::parse_target(entry, default_port).text());
        if (std::ranges::count(rules, rule) == 0) {
          rules.push_back(rule);
        }
      }
    } catch (const Error&) {
      continue;
    }
  }
  return rules;
}

netns::HostRules hosts_named_by(const images::RunConfig& image) {
  const auto label = image.labels.find(images::label::package_hosts);
  return parse_package_hosts(label != image.labels.end() ? label->second : std::string_view());
}

/// An untrusted image may choose among the public indexes and the host's mirrors, but add no
/// others.
netns::HostRules package_hosts_of(const Record& record) {
  netns::HostRules rules = hosts_named_by(record.image_config);
  if (!record.image_trusted) {
    const netns::HostRules known =
        parse_package_hosts(fmt::format("{} {}", images::public_indexes, record.host_mirrors));
    std::erase_if(rules, [&](const auto& rule) { return std::ranges::count(known, rule) == 0; });
  }
  return rules;
}

/// Asking apt takes a while, so the host's mirrors are looked up only if they matter.
void record_host_mirrors(Record& record) {
  record.host_mirrors.clear();
  if (package_hosts_of(record) != hosts_named_by(record.image_config)) {
    record.host_mirrors =
        images::list_package_hosts(join(images::read_host_settings({}).mirrors(), "\n"));
  }
}

}  // namespace

bool has_uplink(const Settings& settings) {
  const NetworkMode mode = settings.network_mode();
  return mode == NetworkMode::none ? !settings.egress.policy.local_ports.empty()
                                   : mode != NetworkMode::host;
}

bool has_trust_bundle(const Settings& settings) {
  const netns::Policy& policy = settings.egress.policy;
  return has_uplink(settings) &&
         (!policy.vaults.empty() || (policy.proxy && !policy.proxy->authorities.empty()));
}

netns::Policy policy_of(const Record& record) {
  netns::Policy policy = record.settings.egress.policy;
  policy.unrestricted = record.settings.network_mode() == NetworkMode::unrestricted;
  if (record.settings.egress.allow_package_managers) {
    const netns::HostRules indexes = package_hosts_of(record);
    policy.package_hosts.insert(policy.package_hosts.end(), indexes.begin(), indexes.end());
  }
  return policy;
}

void resolve_policy(const Store& store, Record& record) {
  const Settings& settings = record.settings;
  const bool allows_indexes =
      settings.network == NetworkMode::limited && settings.egress.allow_package_managers;
  if (allows_indexes) {
    record_host_mirrors(record);
  }
  const netns::Policy policy = policy_of(record);
  if (allows_indexes && policy.package_hosts.empty() &&
      hosts_named_by(record.image_config).empty()) {
    fail(ErrorCode::invalid_argument,
         "allow_package_managers: the image {} does not say where its package managers fetch from; "
         "build on it with a setup_script ('true' will do), or name them in download_hosts",
         quote(settings.image));
  }
  record.placeholders = netns::Vaults(store.directory()).placeholders_for(policy);
  for (const auto& placeholder : record.placeholders) {
    if (settings.environment.contains(placeholder.first)) {
      fail(ErrorCode::conflict, "the variable {} is also a vault's secret; drop one of the two",
           placeholder.first);
    }
  }
}

Variables network_variables(const Record& record) {
  Variables variables = record.placeholders;
  for (const char* name : images::authority_variables) {
    if (has_trust_bundle(record.settings) && !record.settings.environment.contains(name)) {
      variables.emplace(name, trust_bundle_path);
    }
  }
  return variables;
}

}  // namespace hutch::sandbox
