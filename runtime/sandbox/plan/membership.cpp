#include "runtime/sandbox/plan/membership.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "runtime/sandbox/plan/process.hpp"

namespace hutch::sandbox {
namespace {

[[noreturn]] void fail_connected(const Record& record, std::string_view network) {
  fail(ErrorCode::conflict, "the sandbox {} is already on the network {}", quote(record.name),
       quote(network));
}

void add_membership(const Attachment& wanted, Record& record) {
  Settings& settings = record.settings;
  std::vector<Attachment>& attachments = settings.networking.attachments;
  if (settings.network == NetworkMode::none) {
    fail(ErrorCode::conflict, "the sandbox {} is on the network 'none'; disconnect that first",
         quote(record.name));
  }
  if (!wanted.id.empty()) {
    if (std::ranges::count(attachments, wanted.network, &Attachment::network) > 0) {
      fail_connected(record, wanted.network);
    }
    attachments.push_back(wanted);
    return;
  }
  if (wanted.network != bridge_network || !wanted.aliases.empty() || !wanted.address.empty()) {
    fail(ErrorCode::invalid_argument,
         "of the built-in networks only 'bridge' can be connected, with no alias or address");
  }
  if (settings.network == NetworkMode::limited) {
    fail(ErrorCode::conflict, "the network 'bridge' would lift the allow-list of the sandbox {}",
         quote(record.name));
  }
  if (std::exchange(settings.network, NetworkMode::unrestricted)) {
    fail_connected(record, bridge_network);
  }
}

void remove_membership(const Attachment& unwanted, Record& record) {
  Settings& settings = record.settings;
  if (unwanted.network == built_in_network_of(settings)) {
    settings.network.reset();
    return;
  }
  const auto is_it = [&](const Attachment& one) { return one.network == unwanted.network; };
  if (std::erase_if(settings.networking.attachments, is_it) == 0) {
    fail(ErrorCode::not_found, "the sandbox {} is not on the network {}", quote(record.name),
         quote(unwanted.network));
  }
}

}  // namespace

std::string_view built_in_network_of(const Settings& settings) {
  if (!settings.network && settings.networking.is_explicit) {
    return {};
  }
  switch (settings.network_mode()) {
    case NetworkMode::unrestricted:
      return bridge_network;
    case NetworkMode::host:
      return host_network;
    case NetworkMode::none:
      return no_network;
    default:
      return {};
  }
}

void resolve_attachment(const netns::Network& network, Attachment& attachment) {
  const netns::Subnet subnet = network.addresses();
  if (!attachment.address.empty()) {
    in_context("the network " + quote(network.name),
               [&] { subnet.check_address(netns::Ip::parse(attachment.address)); });
  }
  attachment.network = network.name;
  attachment.id = network.id;
  attachment.internal = network.internal;
  attachment.subnet = network.subnet;
}

void resolve_attachments(const StoreDirectory& store, std::vector<Attachment>& attachments) {
  const netns::Networks networks(store);
  for (Attachment& attachment : attachments) {
    const auto last = attachment.id.empty() ? std::nullopt : networks.try_read(attachment.id);
    resolve_attachment(last ? *last : networks.find(attachment.network), attachment);
    if (std::ranges::count(attachments, attachment.id, &Attachment::id) > 1) {
      fail(ErrorCode::invalid_argument, "the network {} is named twice", quote(attachment.network));
    }
  }
}

void check_can_be_woken(const Settings& settings) {
  if (settings.session.pauses_when_idle &&
      (!settings.networking.attachments.empty() || settings.network == NetworkMode::host ||
       settings.network == NetworkMode::container)) {
    fail(
        ErrorCode::invalid_argument,
        "the idle action 'pause' cannot be combined with a network that is shared with the host or "
        "with other sandboxes, whose connections could not wake it; publish a port instead");
  }
}

void resolve_network_lender(const Store& store, Settings& settings) {
  if (settings.network != NetworkMode::container) {
    return;
  }
  std::string& name = settings.namespaces.shared.at(CLONE_NEWNET);
  const auto lender = store.try_find(name);
  if (!lender) {
    fail(ErrorCode::not_found, "there is no sandbox {} to share a network with; see 'hutch ps -a'",
         quote(name));
  }
  if (lender->settings.session.pauses_when_idle) {
    fail(ErrorCode::conflict,
         "the sandbox {} has the idle action 'pause', and a connection from one that shares its "
         "network could not wake it",
         quote(lender->name));
  }
  name = lender->id;
  settings.hostname = hostname_of(*lender);
}

std::string network_lender_of(const Settings& settings) {
  const auto lender = settings.namespaces.shared.find(CLONE_NEWNET);
  return lender != settings.namespaces.shared.end() ? lender->second : "";
}

std::vector<std::string> member_names(const Record& record, const Attachment& attachment) {
  std::vector<std::string> names = {record.name};
  const auto add = [&](std::string name) {
    if (name.ends_with('.')) {
      name.pop_back();
    }
    if (std::ranges::count(names, name) == 0) {
      names.push_back(std::move(name));
    }
  };
  std::ranges::for_each(attachment.aliases, add);
  add(record.id.substr(0, short_id_length));
  if (attachment.answers_to_hostname) {
    add(hostname_of(record));
  }
  return names;
}

Record with_membership(const Record& record, const MembershipChange& change) {
  record.require_intact();
  Record changed = record;
  changed.keep_first_settings();
  Settings& settings = changed.settings;
  if (settings.network == NetworkMode::host || settings.network == NetworkMode::container) {
    fail(ErrorCode::conflict,
         "the sandbox {} shares {} network, and so has none to connect or disconnect",
         quote(record.name), settings.network == NetworkMode::host ? "the host's" : "another's");
  }
  // A mode that `host_port` implied must outlast the change.
  if (built_in_network_of(settings) == bridge_network) {
    settings.network = NetworkMode::unrestricted;
  }
  change.connects ? add_membership(change.attachment, changed)
                  : remove_membership(change.attachment, changed);
  settings.networking.is_explicit = true;
  if (change.connects) {
    check_can_be_woken(settings);
  }
  return changed;
}

}  // namespace hutch::sandbox
