#pragma once

#include <cstdint>
#include <optional>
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

/// Asks for the digest of a manifest with HEAD, which rate limits do not count.
struct DigestRequest {
  static constexpr std::string_view name = "digest";
  std::string version;
};

/// Asks whether the repository has a blob. With a `source`, it asks the registry to mount the blob
/// from that repository.
struct PresenceRequest {
  static constexpr std::string_view name = "presence";
  std::string digest;
  std::string source;
};

/// These two come with the file to send.
struct BlobUpload {
  static constexpr std::string_view name = "blob-upload";
  std::string digest;
  std::uint64_t size = 0;
};
struct ManifestUpload {
  static constexpr std::string_view name = "manifest-upload";
  std::string tag;
  std::string media_type;
  std::uint64_t size = 0;
};

/// Comes with an empty file to fill.
struct UrlRequest {
  static constexpr std::string_view name = "url";
  std::string url;
};

struct Served {
  static constexpr std::string_view name = "served";
  /// Whether the blob is there now, or the registry has taken the manifest's media type.
  bool accepted = false;
  /// The registry's word for the digest of a manifest. It may be empty or malformed.
  std::string digest;
  /// These two are of what a URL gave. Any bytes beyond `size` are from a failed attempt.
  std::uint64_t size = 0;
  std::optional<std::int64_t> modified;
};

/// The transfer has reached this offset in the file.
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
/// A download asks this before each request, and the worker ends the session to refuse it.
struct DestinationQuestion {
  static constexpr std::string_view name = "destination";
  std::string host;
  std::uint16_t port = 0;
  /// It is false if a proxy will resolve the name.
  bool needs_addresses = false;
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
