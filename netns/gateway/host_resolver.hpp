#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "netns/ip.hpp"

// These use the host's resolver, unless they are given the IPv4 addresses of other servers.
namespace hutch::netns {

using NameServers = std::vector<std::string>;

/// Returns the best address first. Throws `not_found` for an unknown name, and `failed` if no
/// server answered.
std::vector<Ip> look_up(const std::string& host, const NameServers& servers);

/// Returns a name server's whole reply, or an empty string if it has no such record. Throws as
/// `look_up` does.
std::string look_up_records(const std::string& name, std::uint16_t type,
                            const NameServers& servers);

/// Lets a burst of connections to one name share a lookup. getaddrinfo(3) does not tell how long an
/// answer is valid, so each is kept only briefly, and a failure not at all. It is thread-safe.
class AddressCache {
 public:
  using Resolver = std::function<std::vector<Ip>(const std::string&, const NameServers&)>;

  explicit AddressCache(std::chrono::seconds lifetime = std::chrono::seconds(1),
                        Resolver resolver = look_up)
      : lifetime_(lifetime), resolver_(std::move(resolver)) {}

  /// Throws as `look_up` does.
  std::vector<Ip> addresses_of(const std::string& host, const NameServers& servers);

 private:
  const std::chrono::seconds lifetime_;
  const Resolver resolver_;
  std::mutex mutex_;
  /// All the answers expire together.
  std::chrono::steady_clock::time_point expiry_;
  std::map<std::pair<std::string, NameServers>, std::vector<Ip>> answers_;
};

}  // namespace hutch::netns
