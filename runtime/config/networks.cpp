#include "runtime/config/networks.hpp"

#include <sys/socket.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "netns/address_plan.hpp"
#include "netns/networks.hpp"

namespace hutch::sandbox {
namespace {

constexpr std::string_view container_prefix = "container:";
constexpr std::size_t most_networks = 64;
constexpr std::size_t most_aliases = 256;

/// Takes NAME, or Docker's name=NAME[,alias=ALIAS]...[,ip=ADDRESS].
Attachment parse_network_entry(const std::string& text) {
  if (text.find('=') == std::string::npos || text.starts_with(container_prefix)) {
    return {text};
  }
  Attachment attachment;
  for (const std::string_view field : split(text, ',')) {
    const Cut parts = cut(field, '=');
    const std::string value(parts.after.value_or(""));
    if (parts.before == "name") {
      attachment.network = value;
    } else if (parts.before == "alias") {
      attachment.aliases.push_back(value);
    } else if (parts.before == "ip") {
      attachment.address = value;
    } else {
      fail(ErrorCode::invalid_argument, "a network takes name, alias and ip, but not {}",
           quote(parts.before));
    }
  }
  return attachment;
}

/// The modes are among them.
std::vector<Attachment> parse_network_entries(const SandboxConfig& config) {
  if (config.networks.size() >= most_networks) {
    fail(ErrorCode::invalid_argument, "a sandbox can name up to {} networks", most_networks);
  }
  std::vector<Attachment> entries;
  if (!config.network.empty()) {
    entries.push_back(parse_network_entry(config.network));
  }
  std::ranges::transform(config.networks, std::back_inserter(entries), parse_network_entry);
  return entries;
}

/// Unlike a name on the Internet, these may end in a number, as "web.1" does.
void check_dns_name(std::string_view kind, const std::string& name) {
  in_context(fmt::format("the {} {}", kind, quote(name)), [&] {
    const bool ends_in_digit = !name.empty() && name.back() >= '0' && name.back() <= '9';
    (void)netns::normal_name(ends_in_digit ? name + ".x" : name);
  });
}

/// As in Docker, --network-alias and --ip are for the first network.
void apply_to_first_network(const SandboxConfig& config, std::vector<Attachment>& attachments) {
  if (config.network_aliases.empty() && config.ip_address.empty()) {
    return;
  }
  if (attachments.empty()) {
    fail(ErrorCode::invalid_argument,
         "an alias or a fixed address needs a network from 'hutch network create'");
  }
  Attachment& first = attachments.front();
  std::ranges::copy(config.network_aliases, std::back_inserter(first.aliases));
  if (!config.ip_address.empty() && !std::exchange(first.address, config.ip_address).empty()) {
    fail(ErrorCode::invalid_argument, "the network {} is given two addresses",
         quote(first.network));
  }
}

void check_name_server(const std::string& server, std::optional<NetworkMode> mode) {
  const netns::Ip address = netns::Ip::parse(server);
  const auto reservation = netns::find_reservation(address);
  if (mode == NetworkMode::host || reservation == netns::reserved::loopback) {
    return;
  }
  if (reservation) {
    fail(ErrorCode::invalid_argument, "no sandbox may reach {} ({})", server, *reservation);
  }
  if (address.family() != AF_INET) {
    fail(ErrorCode::unsupported, "outside the host's network, a name server needs IPv4");
  }
}

ResolverSettings choose_resolver(const SandboxConfig& config, std::optional<NetworkMode> mode) {
  for (const std::string& server : config.dns) {
    in_context("dns", [&] { check_name_server(server, mode); });
  }
  for (const std::string& domain : config.dns_search) {
    if (domain != ".") {
      check_dns_name("search domain", domain);
    }
  }
  for (const std::string& option : config.dns_options) {
    if (option.empty() || option.find(' ') != std::string::npos || printable(option) != option) {
      fail(ErrorCode::invalid_argument, "the DNS option {} must be one word, as in ndots:2",
           quote(option));
    }
  }
  if (mode == NetworkMode::container &&
      !(config.dns.empty() && config.dns_search.empty() && config.dns_options.empty())) {
    fail(ErrorCode::invalid_argument, "a sandbox on another's network has that one's DNS settings");
  }
  return {config.dns, config.dns_search, config.dns_options};
}

}  // namespace

bool NetworkSettings::leads_out() const {
  return !std::ranges::all_of(attachments, &Attachment::internal);
}

std::optional<NetworkMode> mode_named(std::string_view name) {
  // Docker calls a container's own choice "default".
  if (name == "bridge" || name == "default") {
    return NetworkMode::unrestricted;
  }
  if (name.starts_with(container_prefix)) {
    return NetworkMode::container;
  }
  for (const NetworkMode mode : {NetworkMode::none, NetworkMode::unrestricted, NetworkMode::limited,
                                 NetworkMode::host, NetworkMode::container}) {
    if (name == name_of(mode)) {
      return mode;
    }
  }
  return std::nullopt;
}

std::optional<NetworkMode> find_named_mode(const SandboxConfig& config) {
  const std::vector<Attachment> entries = parse_network_entries(config);
  std::optional<NetworkMode> found;
  for (const Attachment& entry : entries) {
    const auto mode = mode_named(entry.network);
    if (!mode) {
      continue;
    }
    const bool can_be_member = mode == NetworkMode::unrestricted || mode == NetworkMode::limited;
    if (found || (!can_be_member && entries.size() > 1)) {
      fail(ErrorCode::invalid_argument, "the network {} cannot be combined with the others",
           quote(entry.network));
    }
    if (!entry.aliases.empty() || !entry.address.empty()) {
      fail(ErrorCode::invalid_argument, "the network {} has no aliases or fixed addresses",
           quote(entry.network));
    }
    found = mode;
  }
  return found;
}

NetworkSettings choose_networks(const SandboxConfig& config) {
  const auto mode = find_named_mode(config);
  NetworkSettings settings{.attachments = parse_network_entries(config),
                           .resolver = choose_resolver(config, mode)};
  std::vector<Attachment>& attachments = settings.attachments;
  if (mode == NetworkMode::container) {
    settings.container = cut(attachments.front().network, ':').after.value_or("");
    if (settings.container.empty()) {
      fail(ErrorCode::invalid_argument, "expected the network container:ID");
    }
    if (!config.hostname.empty()) {
      fail(ErrorCode::invalid_argument, "a sandbox on another's network has that one's hostname");
    }
  }
  std::erase_if(attachments, [](const Attachment& one) { return mode_named(one.network); });
  apply_to_first_network(config, attachments);
  for (const Attachment& attachment : attachments) {
    netns::check_network_name(attachment.network);
    check_attachment(attachment);
  }
  settings.is_explicit = !attachments.empty();
  return settings;
}

void check_attachment(const Attachment& attachment) {
  if (attachment.aliases.size() > most_aliases) {
    fail(ErrorCode::invalid_argument, "a sandbox has up to {} aliases on a network", most_aliases);
  }
  for (const std::string& alias : attachment.aliases) {
    check_dns_name("alias", alias);
  }
  if (!attachment.address.empty() && netns::Ip::parse(attachment.address).family() != AF_INET) {
    fail(ErrorCode::unsupported, "networks have only IPv4, so {} cannot be had",
         attachment.address);
  }
}

bool has_same_networks(const std::vector<Attachment>& has, const std::vector<Attachment>& asked) {
  return std::ranges::equal(has, asked, [](const Attachment& one, const Attachment& wanted) {
    const bool is_its_id = is_lower_hex(wanted.network) && wanted.network.size() >= 12 &&
                           one.id.starts_with(wanted.network);
    return (one.network == wanted.network || is_its_id) && one.address == wanted.address &&
           std::ranges::is_permutation(one.aliases, wanted.aliases);
  });
}

void prepare_for_fork(NetworkSettings& settings) {
  for (Attachment& attachment : settings.attachments) {
    attachment.aliases.clear();
    attachment.address.clear();
    attachment.answers_to_hostname = false;
  }
}

}  // namespace hutch::sandbox
