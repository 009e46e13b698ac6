#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "netns/gateway/stream.hpp"

namespace hutch::netns::http {

/// A lower status is informational, and another response follows it.
inline constexpr unsigned first_final_status = 200;

/// How the end of a body is marked. In HTTP/2, `chunks` stands for any body of unknown length.
enum class Framing { no_body, length, chunks, close };

/// A request or a response, up to its body.
struct Head {
  struct Field {
    std::string name;
    std::string value;
  };

  /// Only a request has these two.
  std::string method{};
  std::string target{};
  /// Only a response has these two.
  unsigned status = 0;
  std::string reason{};

  /// HTTP/1.0 has no chunked encoding.
  bool is_http_1_0 = false;
  std::vector<Field> fields{};
  /// These two decide the fields that `text` writes about the body.
  Framing framing = Framing::no_body;
  std::uint64_t length = 0;

  /// `name` is in lower case.
  [[nodiscard]] std::vector<std::string> values_of(std::string_view name) const;
  /// Returns the items of a comma-separated field, in lower case.
  [[nodiscard]] std::vector<std::string> items_of(std::string_view name) const;
  void erase(std::string_view name);
  void set(const std::string& name, const std::string& value);

  [[nodiscard]] std::string text() const;
};

using Fields = std::vector<Head::Field>;

// One request or response on its way through, in any version of HTTP. Calls block.

class MessageSource {
 public:
  virtual ~MessageSource() = default;

  /// If there is a body, the fields that frame it have been taken out.
  [[nodiscard]] virtual const Head& head() const = 0;
  /// `sink` gets each piece as it comes, and never an empty one. Returns the trailers.
  virtual Fields read_body(const Sink& sink) = 0;
};

class MessageSink {
 public:
  virtual ~MessageSink() = default;

  virtual void begin(Head head) = 0;
  /// An empty piece does nothing.
  virtual void write(std::string_view piece) = 0;
  virtual void end(const Fields& trailers) = 0;
};

}  // namespace hutch::netns::http
