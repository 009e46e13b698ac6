#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/store_directory.hpp"
#include "hutch/vaults.hpp"
#include "netns/policy/policy.hpp"
#include "netns/policy/secret.hpp"

namespace hutch::netns {

/// A build's sandbox has these two vaults in its own directory, so they go when it does. The first
/// holds the host's logins. The second has one value: the certificate authorities of the host's
/// mirrors, in PEM. No vault of the store can have either name.
inline constexpr const char* build_vault = ".logins";
inline constexpr const char* build_authorities = ".authorities";

/// The vaults of a store: a file each, which a change replaces whole.
class Vaults {
 public:
  explicit Vaults(const StoreDirectory& store) : store_(duplicate(store.fd())) {}
  /// Also finds the build vaults in the directory of one sandbox.
  Vaults(const StoreDirectory& store, BorrowedFd sandbox)
      : store_(duplicate(store.fd())), sandbox_(duplicate(sandbox)) {}

  void set(const std::string& vault, const std::string& name, const std::string& value,
           const SecretScope& scope) const;
  /// If `name` is empty, removes the whole vault.
  void remove(const std::string& vault, const std::string& name) const;
  [[nodiscard]] std::vector<SecretInfo> list() const;

  /// Returns the variables for a sandbox with this policy. Throws if a vault or secret that it
  /// names is missing, or if two vaults have a secret of the same name.
  [[nodiscard]] std::map<std::string, std::string> placeholders_for(const Policy& policy) const;

  /// Opens a vault's file for a gateway to read. Returns an empty `Fd` if there is no such vault.
  [[nodiscard]] Fd try_open(const std::string& vault) const;

 private:
  Fd store_;
  Fd sandbox_;
};

/// `sandbox` is the directory of a build's sandbox.
void write_build_vaults(BorrowedFd sandbox, const Secrets& logins, const std::string& authorities);

void check_vault_name(std::string_view name);
/// Returns VAULT from VAULT/SECRET.
std::string vault_of(std::string_view reference);
/// Returns all the vaults that a gateway with this policy reads.
std::vector<std::string> vaults_named_in(const Policy& policy);

}  // namespace hutch::netns
