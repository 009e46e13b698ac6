#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "hutch/export.hpp"
#include "hutch/network.hpp"
#include "hutch/prune.hpp"
#include "hutch/result.hpp"

namespace hutch {

/// Empty texts leave the choice to Hutch.
struct NetworkOptions {
  /// Its members reach each other, and get no outbound access from it.
  bool internal = false;
  /// ADDRESS/BITS, in IPv4.
  std::string subnet{};
  /// An address that no member gets. By default it is the subnet's first.
  std::string gateway{};
  /// The part of the subnet for members that ask for no address.
  std::string ip_range{};
  std::map<std::string, std::string> labels{};
  /// Only "bridge" exists.
  std::string driver{};
};

struct NetworkInfo {
  /// 64 hex digits.
  std::string id;
  std::string name;
  /// "bridge", "host" or "null"
  std::string driver;
  /// RFC 3339. Empty for a built-in network.
  std::string created;
  /// It is `bridge`, `host` or `none`, which stand for modes and cannot be removed.
  bool built_in = false;
  bool internal = false;
  std::string subnet;
  std::string gateway;
  std::string ip_range;
  std::map<std::string, std::string> labels;
  /// The sandboxes on it that are running or paused.
  std::vector<NetworkEndpoint> members;
};

struct ConnectOptions {
  /// Further names by which the network's members find the sandbox.
  std::vector<std::string> aliases{};
  /// By default, the lowest that is free at each start.
  std::string address{};
};

/// The networks of a store, on which sandboxes reach each other by name. Copies refer to the same
/// store, and every method is thread-safe. A `network` or `sandbox` is a name, an id, or at least
/// 12 digits of an id.
class HUTCH_EXPORT NetworkStore {
 public:
  /// An empty `root` means `$HUTCH_ROOT`, or else the default store.
  static Result<NetworkStore> open(const std::filesystem::path& root = {});

  /// A name or subnet that is taken is a `conflict`.
  Result<NetworkInfo> create(const std::string& name, const NetworkOptions& options = {}) const;
  /// By name, with the built-in ones. To find their members, this looks at every sandbox.
  Result<std::vector<NetworkInfo>> list(bool with_members = true) const;
  Result<NetworkInfo> find(const std::string& network) const;
  /// A network that has members is a `conflict`.
  Result<void> remove(const std::string& network) const;
  /// Removes the networks that have no members, and returns their names.
  Result<std::vector<std::string>> prune(const PruneFilter& filter = {}) const;

  /// These two take effect before they return, and last across restarts.
  Result<void> connect(const std::string& network, const std::string& sandbox,
                       const ConnectOptions& options = {}) const;
  Result<void> disconnect(const std::string& network, const std::string& sandbox) const;

 private:
  struct Impl;
  explicit NetworkStore(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<const Impl> impl_;
};

}  // namespace hutch
