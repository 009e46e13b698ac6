#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "netns/ip.hpp"

// The part of RFC 1035 that a resolver for one sandbox needs.
namespace hutch::netns::dns {

inline constexpr std::uint16_t type_a = 1;
inline constexpr std::uint16_t type_aaaa = 28;
inline constexpr std::size_t largest_datagram = 512;

enum class Outcome : std::uint8_t { found = 0, failed = 2, no_such_name = 3 };

struct Query {
  /// The name in lower case, or `std::nullopt` if it is not a valid host name.
  std::optional<std::string> name;
  std::uint16_t type = 0;
  /// The header and the question as they came, which a reply repeats.
  std::string echo;

  /// Returns a key that is equal for all queries that one reply can answer.
  [[nodiscard]] std::string question() const;
};

/// Returns `std::nullopt` unless it is a standard query with one question about the Internet.
std::optional<Query> parse_query(std::string_view message);

/// `addresses` are IPv4.
std::string make_reply(const Query& query, Outcome outcome, std::span<const Ip> addresses = {});
/// Tells the client to ask again over TCP.
std::string make_truncated_reply(const Query& query);
/// Rewrites another server's reply to the same question, so that it matches this query.
std::string adopt_reply(const Query& query, std::string reply);

}  // namespace hutch::netns::dns
