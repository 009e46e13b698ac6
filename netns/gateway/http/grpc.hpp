#pragma once

#include <optional>

#include "netns/gateway/http/message.hpp"
#include "netns/gateway/http/secret_scanner.hpp"

// A gRPC body is a series of messages. Each has its length before it, and so has each string in it.
namespace hutch::netns::http {

/// gRPC-Web counts too, unless it is in base64.
bool is_grpc(const Head& head);

/// Replaces in the strings of a protobuf message, and corrects the lengths around them. Input that
/// is not protobuf counts as one string.
std::string replace_in_protobuf(std::string_view message, const Replacements& replacements);

/// Replaces in each message of a body, and passes it on as soon as it is whole. A message that
/// needs no change keeps its bytes. It is an error if one of more than 1 MiB needs a change.
class GrpcReplacer {
 public:
  /// `replacements` must outlive this.
  GrpcReplacer(const Head& head, const Replacements& replacements);

  void feed(std::string_view piece, const Sink& sink);
  /// Throws if the last message was cut short.
  void finish() const;

 private:
  void begin_message();
  void end_message(const Sink& sink);
  [[nodiscard]] std::vector<std::string> codings() const;

  const Replacements& replacements_;
  std::vector<std::string> encoding_;
  /// The flags and the length of the current message, as far as they have come.
  std::string prefix_;
  std::uint64_t length_ = 0;
  std::uint64_t left_ = 0;
  std::optional<SecretScanner> message_;
};

}  // namespace hutch::netns::http
