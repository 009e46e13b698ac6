#pragma once

#include <optional>
#include <string>

#include "hutch/images.hpp"

// Credentials in $DOCKER_AUTH_CONFIG, in Docker's and podman's files, and in the helpers that those
// name. An `auth_file` that is not empty is used in place of all the usual ones.
namespace hutch::images {

struct Credentials : RegistryCredentials {
  /// The file or variable that led to them. It is empty if the caller gave them.
  std::string source;
};

inline constexpr const char* auth_variable = "DOCKER_AUTH_CONFIG";

struct CredentialSearch {
  std::optional<Credentials> found;
  /// The error from the first file or helper that could not be read. Many images need no
  /// credentials, so it is not thrown.
  std::string failure;
};

/// `repository` may be empty.
CredentialSearch find_credentials(const std::string& auth_file, const std::string& registry,
                                  const std::string& repository);

/// Looks first among the credentials that `options` give.
CredentialSearch find_credentials(const RegistryOptions& options, const std::string& registry,
                                  const std::string& repository);

/// These change Docker's file. This one returns its path if the password went there and not to a
/// helper.
std::optional<std::string> store_credentials(const std::string& auth_file,
                                             const std::string& registry,
                                             const Credentials& credentials);
/// Returns false if there were none.
bool erase_credentials(const std::string& auth_file, const std::string& registry);

}  // namespace hutch::images
