#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.hpp"

namespace hutch::netns {

/// Reads the fields of a binary message in turn. To read past its end is an error.
class WireReader {
 public:
  explicit WireReader(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] std::size_t left() const { return rest_.size(); }

  std::string_view bytes(std::size_t count) {
    if (count > rest_.size()) {
      fail(ErrorCode::invalid_argument, "a message is cut short");
    }
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  /// Reads a big-endian number.
  std::uint64_t number(std::size_t width) {
    std::uint64_t value = 0;
    for (const char byte : bytes(width)) {
      value = value << 8 | static_cast<std::uint8_t>(byte);
    }
    return value;
  }

  /// Reads a length of `width` bytes, and returns that many bytes.
  std::string_view counted(std::size_t width) { return bytes(number(width)); }

 private:
  std::string_view rest_;
};

template <class T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

inline std::string wire_number(std::uint64_t value, std::size_t width) {
  std::string bytes;
  while (width-- > 0) {
    bytes += static_cast<char>(value >> (8 * width));
  }
  return bytes;
}

}  // namespace hutch::netns
