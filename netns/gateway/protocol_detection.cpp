#include "netns/gateway/protocol_detection.hpp"

#include <optional>

#include "base/text.hpp"
#include "netns/policy/host_rule.hpp"
#include "netns/wire.hpp"

namespace hutch::netns {
namespace {

using Kind = DetectedProtocol::Kind;

constexpr auto npos = std::string_view::npos;

namespace tls {
constexpr char first_record_type = 20;
constexpr char handshake_record = 22;
constexpr char last_record_type = 24;
constexpr char major_version = 3;
constexpr unsigned client_hello = 1;
constexpr unsigned server_name_extension = 0;
constexpr unsigned host_name = 0;
}  // namespace tls

void require(bool holds) {
  if (!holds) {
    fail(ErrorCode::invalid_argument, "a TLS hello is malformed");
  }
}

bool holds_whole(std::string_view bytes, std::size_t before_length, std::size_t width) {
  const std::size_t header = before_length + width;
  return bytes.size() >= header &&
         bytes.size() - header >= WireReader(bytes.substr(before_length)).number(width);
}

/// Reassembles the ClientHello, which a client may spread over any number of records.
std::optional<std::string> reassemble_hello(std::string_view bytes) {
  std::string handshake;
  while (!holds_whole(handshake, 1, 3)) {
    require(bytes.empty() || bytes[0] == tls::handshake_record);
    if (!holds_whole(bytes, 3, 2)) {
      return std::nullopt;
    }
    WireReader record(bytes.substr(3));
    handshake += record.counted(2);
    bytes.remove_prefix(bytes.size() - record.left());
  }
  WireReader message(handshake);
  require(message.number(1) == tls::client_hello);
  return std::string(message.counted(3));
}

std::string find_server_name(std::string_view body) {
  WireReader hello(body);
  hello.bytes(2 + 32);  // Version and random.
  hello.counted(1);     // Session.
  hello.counted(2);     // Ciphers.
  hello.counted(1);     // Compression.
  WireReader extensions(hello.left() > 0 ? hello.counted(2) : "");
  require(hello.left() == 0);

  std::string name;
  while (extensions.left() > 0) {
    const auto type = extensions.number(2);
    WireReader extension(extensions.counted(2));
    if (type == tls::server_name_extension) {
      // With two names, we might check one while the server uses the other.
      WireReader names(extension.counted(2));
      require(name.empty() && names.number(1) == tls::host_name);
      name = parse_target(names.counted(2), 0).host;
      require(names.left() == 0 && extension.left() == 0);
    }
  }
  return name;
}

DetectedProtocol read_tls(std::string_view bytes) {
  try {
    const auto hello = reassemble_hello(bytes);
    return hello ? DetectedProtocol{Kind::tls, find_server_name(*hello)} : DetectedProtocol{};
  } catch (const Error&) {
    return {Kind::malformed};
  }
}

/// This is as lenient as any server, so that no HTTP request is taken for another protocol.
Kind read_text(std::string_view bytes) {
  constexpr std::string_view method_letters = "abcdefghijklmnopqrstuvwxyz0123456789!#$%&'*+-.^_`|~";
  constexpr std::string_view blanks = " \t\v\f\r\n";
  const std::string text =
      to_lower(bytes.substr(std::min(bytes.find_first_not_of(blanks), bytes.size())));
  const std::size_t after_method = text.find_first_not_of(method_letters);
  if (after_method == npos) {
    return Kind::undecided;
  }
  const Cut line = cut(text, '\n');
  if (blanks.find(text[after_method]) != npos && !line.after) {
    return Kind::undecided;
  }
  // An HTTP/0.9 request has no version.
  const std::string_view rest = line.before.substr(after_method);
  const std::string_view target =
      rest.substr(std::min(rest.find_first_not_of(blanks), rest.size()));
  const bool has_path =
      target != rest && (target.starts_with('/') || cut(target, ' ').before.find("://") != npos);
  if (has_path || line.before.find("http/") != npos) {
    return Kind::http;
  }
  return text.starts_with("ssh-") ? Kind::ssh : Kind::other;
}

/// Returns `std::nullopt` if it is too soon to tell.
std::optional<bool> is_tls(std::string_view bytes) {
  constexpr std::size_t first_of_body = 5;
  if (bytes.empty() || bytes[0] < tls::first_record_type || bytes[0] > tls::last_record_type) {
    return false;
  }
  if (bytes.size() > 1 && bytes[1] == tls::major_version) {
    return true;
  }
  // Some servers take a hello, or a warning before it, under any version.
  return bytes.size() > first_of_body ? std::optional(bytes[first_of_body] == 1) : std::nullopt;
}

}  // namespace

DetectedProtocol detect_protocol(std::string_view bytes) {
  const std::optional<bool> tls = is_tls(bytes);
  if (!tls) {
    return {};
  }
  const DetectedProtocol detected = *tls ? read_tls(bytes) : DetectedProtocol{read_text(bytes)};
  const bool is_endless = detected.kind == Kind::undecided && bytes.size() >= detection_limit;
  return is_endless ? DetectedProtocol{Kind::malformed} : detected;
}

}  // namespace hutch::netns
