#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "netns/ip.hpp"

// The part of RFC 1035 that a resolver for one sandbox needs.
namespace hutch::netns::dns {

inline constexpr std::uint16_t type_a = 1;
inline constexpr std::uint16_t type_ptr = 12;
inline constexpr std::uint16_t type_aaaa = 28;
inline constexpr std::uint16_t type_srv = 33;
inline constexpr std::uint32_t default_seconds_to_live = 60;
inline constexpr std::size_t largest_datagram = 512;

enum class Outcome : std::uint8_t { found = 0, failed = 2, no_such_name = 3 };

struct Query {
  /// The name in lower case, or `std::nullopt` if it is not a valid host name.
  std::optional<std::string> name;
  std::uint16_t type = 0;
  /// The header and the question as they came, which a reply repeats.
  std::string echo;
  /// The same as `name`, but it may be anything, as a sandbox's name may.
  std::string text;

  /// Returns a key that is equal for all queries that one reply can answer.
  [[nodiscard]] std::string question() const;
};

/// Returns `std::nullopt` unless it is a standard query with one question about the Internet.
std::optional<Query> parse_query(std::string_view message);

/// `addresses` are IPv4.
std::string make_reply(const Query& query, Outcome outcome, std::span<const Ip> addresses = {},
                       std::uint32_t seconds_to_live = default_seconds_to_live);
/// Answers a reverse lookup. `name` must be one that `encode_name` takes.
std::string make_pointer_reply(const Query& query, std::string_view name,
                               std::uint32_t seconds_to_live);
/// Tells the client to ask again over TCP.
std::string make_truncated_reply(const Query& query);
/// Rewrites another server's reply to the same question, so that it matches this query.
std::string adopt_reply(const Query& query, std::string reply);

/// Returns `std::nullopt` if a label is empty or too long, or the whole name is.
std::optional<std::string> encode_name(std::string_view name);
/// Returns 192.0.2.1 for "1.2.0.192.in-addr.arpa".
std::optional<Ip> address_of_reverse_name(std::string_view name);
/// Returns "example.com" for "_ldap._tcp.example.com". It knows only a few common services.
std::optional<std::string> host_of_service_name(std::string_view name);
/// Whether records of this type may hold a host's addresses.
bool may_hold_addresses(std::uint16_t type);

// These two take another server's reply, and throw if it is malformed.

/// Drops the authority and additional sections, where servers put addresses unasked.
std::string keep_only_answers(std::string_view reply);
/// Returns the addresses among the answers.
std::vector<Ip> read_addresses(std::string_view reply);

}  // namespace hutch::netns::dns
