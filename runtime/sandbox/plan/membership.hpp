#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/store_directory.hpp"
#include "netns/networks.hpp"
#include "runtime/sandbox/state/store.hpp"

// Which networks a sandbox is on, and under which names.
namespace hutch::sandbox {

/// Docker's names for the networks that stand for modes.
inline constexpr const char* bridge_network = "bridge";
inline constexpr const char* host_network = "host";
inline constexpr const char* no_network = "none";

/// Returns the built-in network that the sandbox is on, or an empty string.
std::string_view built_in_network_of(const Settings& settings);

/// Makes `attachment` describe `network`. Throws if its address does not belong there.
void resolve_attachment(const netns::Network& network, Attachment& attachment);
/// Looks each network up. One that was removed and created again takes the old one's place.
void resolve_attachments(const StoreDirectory& store, std::vector<Attachment>& attachments);

/// Throws if the sandbox could sleep through a connection, which its supervisor would not see.
void check_can_be_woken(const Settings& settings);

/// With `container:ID`, looks that sandbox up once, and takes its id and its hostname.
void resolve_network_lender(const Store& store, Settings& settings);
/// Returns that id, or an empty string.
std::string network_lender_of(const Settings& settings);

/// Returns the names that the sandbox answers to on a network, its own first.
std::vector<std::string> member_names(const Record& record, const Attachment& attachment);

/// Returns a copy of `record` with the change applied. Throws if its mode forbids that.
Record with_membership(const Record& record, const MembershipChange& change);

}  // namespace hutch::sandbox
