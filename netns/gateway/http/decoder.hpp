#pragma once

#include <memory>
#include <string>
#include <vector>

#include "netns/gateway/stream.hpp"

namespace hutch::netns::http {

/// Decodes a Content-Encoding as the body arrives, in constant memory.
class Decoder {
 public:
  /// `codings` are in the order in which they were applied. Throws if one is unknown.
  explicit Decoder(const std::vector<std::string>& codings);
  ~Decoder();

  void feed(std::string_view piece, const Sink& sink) { feed_from(0, piece, sink); }
  /// Throws if the body was cut short.
  void finish() const;

  /// `coding` is in lower case.
  static bool knows(std::string_view coding);

  class Stage;

 private:
  void feed_from(std::size_t stage, std::string_view piece, const Sink& sink);

  std::vector<std::unique_ptr<Stage>> stages_;
};

}  // namespace hutch::netns::http
