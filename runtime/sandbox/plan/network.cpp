#include "runtime/sandbox/plan/network.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/text.hpp"
#include "images/host/package_hosts.hpp"
#include "images/host/settings.hpp"
#include "images/labels.hpp"
#include "images/trust_bundles.hpp"
#include "netns/address_plan.hpp"
#include "netns/vaults.hpp"
#include "runtime/sandbox/plan/membership.hpp"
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

/// The gateway is outside the sandbox, and cannot reach its loopback or its shared networks.
bool is_inner_name_server(const Settings& settings, const std::string& server) {
  const netns::Ip address = netns::Ip::parse(server);
  const auto holds_it = [&](const Attachment& attachment) {
    return !attachment.subnet.empty() && netns::IpRange::parse(attachment.subnet).contains(address);
  };
  return netns::find_reservation(address) == netns::reserved::loopback ||
         std::ranges::any_of(settings.networking.attachments, holds_it);
}

/// Returns the host's resolv.conf, without the kinds of line that the settings replace.
std::string host_resolver_config(const ResolverSettings& resolver) {
  std::string content = try_read_file(current_directory, "/etc/resolv.conf").value_or("");
  if (resolver.servers.empty() && resolver.search.empty() && resolver.options.empty()) {
    return content;
  }
  std::string kept;
  for (const std::string_view line : split(content, '\n')) {
    const bool is_replaced =
        (line.starts_with("nameserver") && !resolver.servers.empty()) ||
        ((line.starts_with("search") || line.starts_with("domain")) && !resolver.search.empty()) ||
        (line.starts_with("options") && !resolver.options.empty());
    if (!is_replaced && !line.empty()) {
      kept.append(line) += '\n';
    }
  }
  return kept;
}

}  // namespace

bool is_network_member(const Settings& settings) {
  return !settings.networking.attachments.empty();
}

bool has_own_network(const Settings& settings) {
  return settings.network != NetworkMode::host && settings.network != NetworkMode::container;
}

bool has_uplink(const Settings& settings) {
  const NetworkMode mode = settings.network_mode();
  // The members of an internal network need the gateway for their names.
  return mode == NetworkMode::none
             ? !settings.egress.policy.local_ports.empty() || is_network_member(settings)
             : mode == NetworkMode::unrestricted || mode == NetworkMode::limited;
}

bool has_trust_bundle(const Settings& settings) {
  const netns::Policy& policy = settings.egress.policy;
  return !policy.vaults.empty() || (policy.proxy && !policy.proxy->authorities.empty());
}

bool needs_gateway(const Settings& settings) {
  return has_uplink(settings) || has_trust_bundle(settings);
}

netns::Policy policy_of(const Record& record) {
  const Settings& settings = record.settings;
  netns::Policy policy = settings.egress.policy;
  policy.unrestricted = settings.network_mode() == NetworkMode::unrestricted;
  if (settings.network_mode() == NetworkMode::none || !settings.egress.allow_package_managers) {
    policy.package_hosts.clear();
  } else {
    const netns::HostRules indexes = package_hosts_of(record);
    policy.package_hosts.insert(policy.package_hosts.end(), indexes.begin(), indexes.end());
  }
  for (const Attachment& attachment : settings.networking.attachments) {
    policy.subnets.push_back(attachment.subnet);
  }
  for (const std::string& server : settings.networking.resolver.servers) {
    if (is_inner_name_server(settings, server)) {
      policy.has_inner_name_server = true;
    } else {
      policy.name_servers.push_back(server);
    }
  }
  return policy;
}

std::string resolver_config(const Record& record) {
  const Settings& settings = record.settings;
  ResolverSettings resolver = settings.networking.resolver;
  std::string config =
      settings.network_mode() == NetworkMode::host ? host_resolver_config(resolver) : "";
  if (has_uplink(settings)) {
    // The gateway asks the other servers, and only about names that the policy allows.
    std::erase_if(resolver.servers,
                  [&](const std::string& one) { return !is_inner_name_server(settings, one); });
    resolver.servers.insert(resolver.servers.begin(), netns::resolver_address.text());
  }
  std::erase(resolver.search, ".");
  const auto sets_ndots = [](const std::string& option) { return option.starts_with("ndots:"); };
  if (is_network_member(settings) && !resolver.search.empty() &&
      std::ranges::none_of(resolver.options, sets_ndots)) {
    // A member's name then wins over a host of the same name in a search domain.
    resolver.options.emplace_back("ndots:0");
  }
  for (const std::string& server : resolver.servers) {
    config += fmt::format("nameserver {}\n", server);
  }
  if (!resolver.search.empty()) {
    config += fmt::format("search {}\n", join(resolver.search, " "));
  }
  if (!resolver.options.empty()) {
    config += fmt::format("options {}\n", join(resolver.options, " "));
  }
  return config;
}

void resolve_package_hosts(Record& record) {
  const Settings& settings = record.settings;
  if (settings.network != NetworkMode::limited || !settings.egress.allow_package_managers) {
    return;
  }
  record_host_mirrors(record);
  if (policy_of(record).package_hosts.empty() && hosts_named_by(record.image_config).empty()) {
    fail(ErrorCode::invalid_argument,
         "allow_package_managers: the image {} does not say where its package managers fetch from; "
         "build on it with a setup_script ('true' will do), or name them in download_hosts",
         quote(settings.image));
  }
}

void resolve_policy(const Store& store, Record& record) {
  check_can_be_woken(record.settings);
  resolve_attachments(store.directory(), record.settings.networking.attachments);
  resolve_network_lender(store, record.settings);
  resolve_package_hosts(record);
  const Settings& settings = record.settings;
  record.placeholders = netns::Vaults(store.directory()).placeholders_for(policy_of(record));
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
