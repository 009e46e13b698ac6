#include "runtime/supervisor/memberships.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/debug.hpp"
#include "base/text.hpp"
#include "runtime/sandbox/plan/membership.hpp"
#include "runtime/sandbox/plan/network_files.hpp"
#include "runtime/sandbox/state/journal.hpp"

namespace hutch::sandbox {
namespace {

std::string choose_member_address(const netns::Network& network, const Attachment& attachment,
                                  const std::vector<netns::Member>& members) {
  std::vector<netns::Ip> taken;
  for (const netns::Member& member : members) {
    if (member.address == attachment.address) {
      fail(ErrorCode::conflict, "the address {} is already in use, by the sandbox {}",
           member.address, quote(member.sandbox_name));
    }
    taken.push_back(netns::Ip::parse(member.address));
  }
  if (!attachment.address.empty()) {
    return attachment.address;
  }
  const auto address = network.addresses().first_free(taken);
  if (!address) {
    fail(ErrorCode::conflict, "it has no free address; stop a member, or use a larger subnet");
  }
  return address->text();
}

/// As in Docker, each name also resolves with the network's after it.
bool answers_to(const netns::Member& member, const std::string& network, const std::string& host) {
  return std::ranges::any_of(member.names, [&](const std::string& name) {
    return to_lower(name) == host || to_lower(fmt::format("{}.{}", name, network)) == host;
  });
}

/// A session id may be any text, so the short id may have to stand in for it.
std::string reverse_name_of(const netns::Member& member, const std::string& network) {
  try {
    return netns::normal_name(fmt::format("{}.{}", member.sandbox_name, network));
  } catch (const Error&) {
    return member.sandbox_id.substr(0, short_id_length);
  }
}

}  // namespace

void Memberships::adopt_helper(Message& request) {
  if (!request.fds.empty()) {
    access_.use_helper(request.take_fd());
  }
}

void Memberships::follow(const Record& record, const netns::Namespace& sandbox) {
  const std::vector<Attachment>& wanted = record.settings.networking.attachments;
  for (auto one = joined_.begin(); one != joined_.end();) {
    if (std::ranges::count(wanted, one->attachment) > 0) {
      ++one;
      continue;
    }
    access_.unplug(one->bridge, one->port());
    remove_own_address(directory_, record, one->member.address);
    leave(*one);
    one = joined_.erase(one);
  }
  for (const Attachment& attachment : wanted) {
    if (std::ranges::count(joined_, attachment, &Membership::attachment) == 0) {
      in_context("the network " + quote(attachment.network),
                 [&] { join(record, attachment, sandbox); });
    }
  }
}

void Memberships::join(const Record& record, const Attachment& attachment,
                       const netns::Namespace& sandbox) {
  auto directory = networks_.try_open(attachment.id);
  const auto network = networks_.try_read(attachment.id);
  if (!directory || !network) {
    fail(ErrorCode::not_found, "it has been removed");
  }
  const FileLock lock = directory->lock(lock_timeout_);
  std::vector<netns::Member> members = directory->members();
  netns::Namespace bridge = open_bridge(*directory, members);
  netns::Member member{.address = choose_member_address(*network, attachment, members),
                       .sandbox_id = record.id,
                       .sandbox_name = record.name,
                       .aliases = attachment.aliases,
                       .names = member_names(record, attachment),
                       .holder = netns::BridgeHolder::of(bridge)};
  Membership joined{attachment, std::move(*directory), std::move(bridge), std::move(member), {}};
  // The veth comes first, so that a name never resolves to an address that is not there yet.
  access_.plug(joined.bridge, sandbox, joined.port());
  try {
    joined.lease = joined.directory.add(joined.member);
  } catch (const Error&) {
    access_.unplug(joined.bridge, joined.port());
    throw;
  }
  announce("connect", joined_.emplace_back(std::move(joined)));
  add_own_address(directory_, record, joined_.back().member.address);
}

void Memberships::leave(Membership& membership) const noexcept {
  membership.directory.remove(membership.member, std::move(membership.lease));
  announce("disconnect", membership);
}

void Memberships::announce(const char* action, const Membership& membership) const noexcept {
  const Attachment& attachment = membership.attachment;
  HUTCH_DEBUG("network {}: {} {}", attachment.network, action, membership.member.address);
  record_event(store_, {"network",
                        action,
                        attachment.id,
                        {{"container", membership.member.sandbox_id},
                         {"name", attachment.network},
                         {"type", "bridge"}}});
}

netns::Namespace Memberships::open_bridge(const netns::NetworkDirectory& directory,
                                          std::vector<netns::Member>& members) const {
  // A supervisor that is being killed loses its descriptors a moment before its lease. The pauses
  // add up to a second.
  constexpr int most_attempts = 45;
  for (int attempt = 0; !members.empty(); ++attempt) {
    for (const netns::Member& member : members) {
      if (auto bridge = access_.try_open(member.holder)) {
        return std::move(*bridge);
      }
    }
    if (attempt == most_attempts) {
      fail(ErrorCode::conflict,
           "its members were started in another pid or user namespace, and cannot be reached");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(attempt));
    members = directory.members();
  }
  return netns::create_bridge();
}

void Memberships::publish_names(const Record& record) {
  for (Membership& one : joined_) {
    one.member.sandbox_name = record.name;
    one.member.names = member_names(record, one.attachment);
    try {
      one.directory.update(one.member);
    } catch (const Error& error) {
      HUTCH_DEBUG("the network keeps the old name until the next start: {}", error.message());
    }
  }
}

void Memberships::leave_all() noexcept {
  const bool is_lent = !joined_.empty() && take_lent_mark(directory_);
  for (Membership& one : joined_) {
    try {
      // Another sandbox would keep the namespace, and with it the veth.
      if (is_lent) {
        access_.unplug(one.bridge, one.port());
      }
    } catch (const std::exception&) {
      // The next member that gets the address shuts the port.
    }
    leave(one);
  }
  joined_.clear();
}

std::map<std::string, std::string> Memberships::addresses() const {
  std::map<std::string, std::string> by_id;
  for (const Membership& one : joined_) {
    by_id[one.attachment.id] = one.member.address;
  }
  return by_id;
}

std::optional<netns::Ip> Memberships::first_address() const {
  return joined_.empty() ? std::nullopt : netns::Ip::try_parse(joined_.front().member.address);
}

netns::protocol::Members Memberships::find(const netns::protocol::FindMembers& question) const {
  netns::protocol::Members found;
  for (const Membership& one : joined_) {
    for (const netns::Member& member : one.directory.members()) {
      if (member.address == question.address) {
        return {.host = reverse_name_of(member, one.attachment.network)};
      }
      if (answers_to(member, one.attachment.network, question.host)) {
        found.addresses.push_back(member.address);
      }
    }
    if (!found.addresses.empty()) {
      break;
    }
  }
  return found;
}

}  // namespace hutch::sandbox
