#include "netns/gateway/http/grpc.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "netns/wire.hpp"

namespace hutch::netns::http {
namespace {

constexpr std::size_t prefix_size = 5;
constexpr unsigned compressed_flag = 1;
constexpr std::size_t largest_changed_message = 1 << 20;

namespace wire_type {
constexpr unsigned varint = 0;
constexpr unsigned eight_bytes = 1;
constexpr unsigned counted = 2;
constexpr unsigned four_bytes = 5;
}  // namespace wire_type

void require_changeable(std::uint64_t size) {
  if (size > largest_changed_message) {
    fail(ErrorCode::failed, "a secret cannot be replaced in a gRPC message of more than 1 MiB");
  }
}

std::optional<std::uint64_t> take_varint(std::string_view& bytes) {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<std::uint8_t>(bytes[0]);
    bytes.remove_prefix(1);
    value |= std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) {
      return value;
    }
  }
  return std::nullopt;
}

std::string varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) {
    bytes += static_cast<char>(value | 0x80);
  }
  return bytes + static_cast<char>(value);
}

/// Returns how much is left of a field after its tag and any varint that follows.
std::optional<std::uint64_t> take_size(std::uint64_t type, std::string_view& bytes) {
  switch (type) {
    case wire_type::varint:
      return take_varint(bytes) ? std::optional<std::uint64_t>(0) : std::nullopt;
    case wire_type::eight_bytes:
      return 8;
    case wire_type::counted:
      return take_varint(bytes);
    case wire_type::four_bytes:
      return 4;
    default:
      return std::nullopt;
  }
}

std::string replace_in_field(std::string_view bytes, const Replacements& replacements, int depth);

/// Returns `std::nullopt` unless `bytes` are a message.
std::optional<std::string> replace_in_fields(std::string_view bytes,
                                             const Replacements& replacements, int depth) {
  std::string result;
  while (!bytes.empty()) {
    const std::string_view start = bytes;
    const std::uint64_t tag = take_varint(bytes).value_or(0);
    const auto size = take_size(tag & 7, bytes);
    if (tag >> 3 == 0 || !size || *size > bytes.size()) {
      return std::nullopt;
    }
    const std::string_view content = bytes.substr(0, *size);
    bytes.remove_prefix(*size);
    if ((tag & 7) == wire_type::counted && holds_any(content, replacements)) {
      const std::string changed = replace_in_field(content, replacements, depth + 1);
      result += varint(tag) + varint(changed.size()) + changed;
    } else {
      result += start.substr(0, start.size() - bytes.size());
    }
  }
  return result;
}

/// Without the schema, only parsing can tell a string from a message. If a string happens to parse,
/// a match that runs across its apparent fields shows that it is a string.
std::string replace_in_field(std::string_view bytes, const Replacements& replacements, int depth) {
  constexpr int deepest = 32;
  auto as_message = depth < deepest ? replace_in_fields(bytes, replacements, depth) : std::nullopt;
  return as_message && !holds_any(*as_message, replacements) ? std::move(*as_message)
                                                             : replace_in(bytes, replacements);
}

}  // namespace

bool is_grpc(const Head& head) {
  return std::ranges::any_of(head.items_of("content-type"), [](const std::string& type) {
    return type.starts_with("application/grpc") && !type.starts_with("application/grpc-web-text");
  });
}

std::string replace_in_protobuf(std::string_view message, const Replacements& replacements) {
  require_changeable(growth_of(message, replacements));
  return replace_in_field(message, replacements, 0);
}

GrpcReplacer::GrpcReplacer(const Head& head, const Replacements& replacements)
    : replacements_(replacements), encoding_(head.items_of("grpc-encoding")) {}

void GrpcReplacer::feed(std::string_view piece, const Sink& sink) {
  const auto take = [&](std::uint64_t most) {
    const std::string_view taken = piece.substr(0, most);
    piece.remove_prefix(taken.size());
    return taken;
  };
  while (!piece.empty()) {
    if (!message_) {
      prefix_ += take(prefix_size - prefix_.size());
      if (prefix_.size() < prefix_size) {
        return;
      }
      begin_message();
    }
    const std::string_view part = take(left_);
    left_ -= part.size();
    message_->feed(part);
    if (length_ > largest_changed_message) {
      require_changeable(message_->has_found() ? length_ : 0);
      sink(std::exchange(prefix_, {}) + message_->take_safe_bytes());
    }
    if (left_ == 0) {
      end_message(sink);
    }
  }
}

void GrpcReplacer::finish() const {
  if (message_ || !prefix_.empty()) {
    fail(ErrorCode::failed, "a gRPC message is cut short");
  }
}

std::vector<std::string> GrpcReplacer::codings() const {
  return (WireReader(prefix_).number(1) & compressed_flag) != 0 ? encoding_
                                                                : std::vector<std::string>();
}

void GrpcReplacer::begin_message() {
  length_ = left_ = WireReader(std::string_view(prefix_).substr(1)).number(prefix_size - 1);
  message_.emplace(codings(), replacements_);
}

void GrpcReplacer::end_message(const Sink& sink) {
  std::string bytes = message_->take_all();
  if (message_->has_found()) {
    std::string decoded;
    Decoder(codings()).feed(
        bytes, [&](std::string_view piece) { require_changeable((decoded += piece).size()); });
    bytes = replace_in_protobuf(decoded, replacements_);
    // Any message of a compressed stream may be sent as it is.
    prefix_ = wire_number(WireReader(prefix_).number(1) & ~compressed_flag, 1) +
              wire_number(bytes.size(), prefix_size - 1);
  }
  message_.reset();
  sink(std::exchange(prefix_, {}) + bytes);
}

}  // namespace hutch::netns::http
