#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/file_lock.hpp"
#include "base/store_directory.hpp"
#include "hutch/error.hpp"
#include "netns/kernel/bridge.hpp"
#include "netns/subnets.hpp"

// The shared networks of a store. Each is a directory, with a file for itself and one for each
// member. Readers take no lock.
namespace hutch::netns {

struct Network {
  std::string id;
  std::string name;
  /// In nanoseconds since 1970.
  std::int64_t created = 0;
  bool internal = false;
  /// It is empty if the network's file is damaged.
  std::string subnet;
  std::string gateway;
  /// It is empty unless the user gave one.
  std::string ip_range;
  std::map<std::string, std::string> labels;

  [[nodiscard]] Subnet addresses() const;
};

/// A running sandbox on a network.
struct Member {
  std::string address;
  std::string sandbox_id;
  std::string sandbox_name;
  std::vector<std::string> aliases;
  /// All that it answers to. A reverse lookup gives the first.
  std::vector<std::string> names;
  BridgeHolder holder;
};

/// Throws unless a new network could have this name.
void check_network_name(std::string_view name);

/// A holder needs a few milliseconds, so this is reached only if one has been suspended.
inline constexpr std::chrono::milliseconds network_lock_timeout{30'000};

/// Whether the error says only that a network's lock was taken, so that a later try may succeed.
bool is_about_busy_network(const Error& error);

class NetworkDirectory {
 public:
  explicit NetworkDirectory(Fd directory) : fd_(std::move(directory)) {}

  /// Needed to add a member and to remove the network. Throws if the network has been removed.
  [[nodiscard]] FileLock lock(std::chrono::milliseconds timeout = network_lock_timeout) const;
  /// Those whose supervisors are alive, by address.
  [[nodiscard]] std::vector<Member> members() const;

  /// Adds a member, under the lock. It counts for as long as the result stays open, so a killed
  /// supervisor and a reboot leave nothing to clean up.
  [[nodiscard]] Fd add(const Member& member) const;
  // Only a member's own supervisor calls these two, and it needs no lock.
  void update(const Member& member) const;
  void remove(const Member& member, Fd lease) const noexcept;

 private:
  friend class Networks;

  Fd fd_;
};

class Networks {
 public:
  explicit Networks(const StoreDirectory& store) : store_(store.fd()) {}

  /// Fills in the id and the time, and chooses the subnet and gateway if there are none.
  Network create(Network network) const;
  /// By name.
  [[nodiscard]] std::vector<Network> list() const;
  /// Takes a name, an id, or at least 12 digits of an id.
  [[nodiscard]] Network find(const std::string& text) const;
  /// Returns `std::nullopt` if the network has been removed.
  [[nodiscard]] std::optional<Network> try_read(const std::string& id) const;
  [[nodiscard]] std::optional<NetworkDirectory> try_open(const std::string& id) const;
  /// Throws `conflict` if it has members.
  void remove(const Network& network) const;
  /// Deletes what killed creations and removals have left. `create` does that too.
  void clean_up() const;

 private:
  BorrowedFd store_;
};

[[noreturn]] void fail_no_network(std::string_view name);

// These are in codec.cpp.
std::string encode_network(const Network& network);
Network decode_network(std::string_view json);
std::string encode_member(const Member& member);
Member decode_member(std::string_view json);

}  // namespace hutch::netns
