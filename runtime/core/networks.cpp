#include "hutch/networks.hpp"

#include <algorithm>

#include "base/result.hpp"
#include "base/text.hpp"
#include "base/timestamp.hpp"
#include "netns/address_plan.hpp"
#include "runtime/core/endpoints.hpp"
#include "runtime/sandbox/client/networks.hpp"
#include "runtime/sandbox/plan/membership.hpp"
#include "runtime/sandbox/state/journal.hpp"

namespace hutch {
namespace {

/// They have no members yet.
std::vector<NetworkInfo> built_in_networks() {
  const auto built_in = [](const char* name, const char* driver) {
    return NetworkInfo{
        .id = sandbox::built_in_network_id(name), .name = name, .driver = driver, .built_in = true};
  };
  std::vector<NetworkInfo> networks = {built_in(sandbox::bridge_network, "bridge"),
                                       built_in(sandbox::host_network, "host"),
                                       built_in(sandbox::no_network, "null")};
  networks.front().subnet = netns::veth_addresses.text();
  networks.front().gateway = netns::host_alias_address.text();
  return networks;
}

std::optional<NetworkInfo> find_built_in_network(const std::string& text) {
  for (NetworkInfo& network : built_in_networks()) {
    if (text == network.name ||
        (text.size() >= sandbox::short_id_length && network.id.starts_with(text))) {
      return std::move(network);
    }
  }
  return std::nullopt;
}

void add_built_in_members(const sandbox::Store& store, std::span<NetworkInfo> networks) {
  for (const sandbox::Handle& handle : sandbox::Handle::list(store)) {
    const auto network = std::ranges::find(
        networks, sandbox::built_in_network_of(handle.record().settings), &NetworkInfo::name);
    const auto state =
        network != networks.end() && !handle.record().damaged ? handle.try_state() : std::nullopt;
    if (state &&
        (state->status == sandbox::Status::running || state->status == sandbox::Status::paused)) {
      network->members.push_back(
          sandbox::endpoints_of(store.directory(), handle.record(), *state).front());
    }
  }
}

NetworkInfo without_members(const netns::Network& network) {
  return {.id = network.id,
          .name = network.name,
          .driver = "bridge",
          .created = format_time(network.created),
          .internal = network.internal,
          .subnet = network.subnet,
          .gateway = network.gateway,
          .ip_range = network.ip_range,
          .labels = network.labels};
}

void check_network_options(const std::string& name, const NetworkOptions& options) {
  if (sandbox::mode_named(name)) {
    fail(ErrorCode::conflict, "{} is a predefined network, and cannot be created", quote(name));
  }
  if (!options.driver.empty() && options.driver != "bridge") {
    fail(ErrorCode::unsupported, "there is no network driver {}; the only one is bridge",
         quote(options.driver));
  }
  for (const auto& label : options.labels) {
    in_context("a label", [&] {
      check_text(label.first);
      check_text(label.second);
    });
  }
}

}  // namespace

struct NetworkStore::Impl {
  explicit Impl(const std::string& root) : sandboxes(root), networks(sandboxes.directory()) {}

  [[nodiscard]] NetworkInfo describe(const netns::Network& network) const {
    NetworkInfo info = without_members(network);
    if (const auto directory = networks.try_open(network.id)) {
      for (const netns::Member& member : directory->members()) {
        info.members.push_back(sandbox::endpoint_of(network, member));
      }
    }
    return info;
  }

  void record(const char* action, const netns::Network& network) const {
    sandbox::record_event(
        sandboxes.directory(),
        {"network", action, network.id, {{"name", network.name}, {"type", "bridge"}}});
  }

  void remove(const netns::Network& network) const {
    networks.remove(network);
    record("destroy", network);
  }

  const sandbox::Store sandboxes;
  const netns::Networks networks;
};

Result<NetworkStore> NetworkStore::open(const std::filesystem::path& root) {
  return guarded([&] { return NetworkStore(std::make_shared<Impl>(root)); });
}

Result<NetworkInfo> NetworkStore::create(const std::string& name,
                                         const NetworkOptions& options) const {
  return guarded([&] {
    check_network_options(name, options);
    const netns::Network network = impl_->networks.create({.name = name,
                                                           .internal = options.internal,
                                                           .subnet = options.subnet,
                                                           .gateway = options.gateway,
                                                           .ip_range = options.ip_range,
                                                           .labels = options.labels});
    impl_->record("create", network);
    return impl_->describe(network);
  });
}

Result<std::vector<NetworkInfo>> NetworkStore::list(bool with_members) const {
  return guarded([&] {
    std::vector<NetworkInfo> all = built_in_networks();
    if (with_members) {
      add_built_in_members(impl_->sandboxes, all);
    }
    for (const netns::Network& network : impl_->networks.list()) {
      all.push_back(with_members ? impl_->describe(network) : without_members(network));
    }
    std::ranges::sort(all, {}, &NetworkInfo::name);
    return all;
  });
}

Result<NetworkInfo> NetworkStore::find(const std::string& network) const {
  return guarded([&] {
    auto built_in = find_built_in_network(network);
    if (!built_in) {
      return impl_->describe(impl_->networks.find(network));
    }
    add_built_in_members(impl_->sandboxes, {&*built_in, 1});
    return std::move(*built_in);
  });
}

Result<void> NetworkStore::remove(const std::string& network) const {
  return guarded([&] {
    if (find_built_in_network(network)) {
      fail(ErrorCode::conflict, "{} is a predefined network, and cannot be removed",
           quote(network));
    }
    impl_->remove(impl_->networks.find(network));
  });
}

Result<std::vector<std::string>> NetworkStore::prune(const PruneFilter& filter) const {
  return guarded([&] {
    std::vector<std::string> names;
    for (const netns::Network& network : impl_->networks.list()) {
      try {
        if (filter.admits(network.labels, from_nanoseconds(network.created))) {
          impl_->remove(network);
          names.push_back(network.name);
        }
      } catch (const Error& error) {
        if (error.code() != ErrorCode::conflict && error.code() != ErrorCode::not_found) {
          throw;
        }
      }
    }
    impl_->networks.clean_up();
    return names;
  });
}

Result<void> NetworkStore::connect(const std::string& network, const std::string& sandbox,
                                   const ConnectOptions& options) const {
  return guarded([&] {
    sandbox::Attachment attachment{network, options.aliases, options.address};
    check_attachment(attachment);
    if (const auto built_in = find_built_in_network(network)) {
      attachment.network = built_in->name;
    } else {
      resolve_attachment(impl_->networks.find(network), attachment);
    }
    change_membership(sandbox::Handle::find(impl_->sandboxes, sandbox), {attachment, true});
  });
}

Result<void> NetworkStore::disconnect(const std::string& network,
                                      const std::string& sandbox) const {
  return guarded([&] {
    const auto handle = sandbox::Handle::find(impl_->sandboxes, sandbox);
    const auto& attachments = handle.record().settings.networking.attachments;
    sandbox::Attachment attachment{network};
    if (const auto built_in = find_built_in_network(network)) {
      attachment.network = built_in->name;
    } else if (std::ranges::count(attachments, network, &sandbox::Attachment::network) == 0) {
      // Otherwise the network need not exist, since a stopped sandbox may name a removed one.
      attachment.network = impl_->networks.find(network).name;
    }
    change_membership(handle, {attachment, false});
  });
}

}  // namespace hutch
