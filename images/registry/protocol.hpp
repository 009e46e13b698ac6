#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "images/registry/credentials.hpp"
#include "images/registry/endpoint.hpp"

// What the image worker and hutch-registry say to each other. The worker sends `Begin`, and then
// `OpenSession` for each of its threads. A session carries one request at a time. The helper may
// send notes and questions about it, and ends it with `Served` or an error.
namespace hutch::images {

struct Begin {
  static constexpr std::string_view name = "begin";
  Endpoint endpoint;
};

/// Comes with the session's channel.
struct OpenSession {
  static constexpr std::string_view name = "session";
};

struct AccessRequest {
  static constexpr std::string_view name = "access";
};

/// These two come with an empty file to fill.
struct ManifestRequest {
  static constexpr std::string_view name = "manifest";
  std::string version;
};
struct BlobRequest {
  static constexpr std::string_view name = "blob";
  std::string digest;
  std::uint64_t size = 0;
};

struct Served {
  static constexpr std::string_view name = "served";
};

/// The file has grown to this size.
struct ProgressNote {
  static constexpr std::string_view name = "progress";
  std::uint64_t size = 0;
};

/// The helper has fetched a token. It is confined and has no debug log, so the worker logs that.
struct TokenNote {
  static constexpr std::string_view name = "token";
};

/// A line for the user.
struct RetryNote {
  static constexpr std::string_view name = "retry";
  std::string line;
};

/// Resolving a name takes the host's files and libraries, which the helper cannot reach.
struct AddressQuestion {
  static constexpr std::string_view name = "resolve";
  std::string host;
};
struct AddressAnswer {
  static constexpr std::string_view name = "addresses";
  /// An IPv6 address is in brackets.
  std::vector<std::string> addresses;
  /// The reason, if there are no addresses.
  std::string failure;
};

/// The helper can ask for the credentials of its own endpoint only.
struct CredentialsQuestion {
  static constexpr std::string_view name = "who";
};
struct CredentialsAnswer {
  static constexpr std::string_view name = "credentials";
  CredentialSearch search;
};

}  // namespace hutch::images
