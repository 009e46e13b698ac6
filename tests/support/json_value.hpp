#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hutch::test {

/// JSON text that can be asked for its parts, which spares tests a heavy header. Each `pointer` is
/// as in RFC 6901, such as "/0/state/pid". A missing part or a wrong type throws.
class JsonValue {
 public:
  explicit JsonValue(std::string text) : text_(std::move(text)) {}

  [[nodiscard]] JsonValue at(const std::string& pointer) const;
  [[nodiscard]] std::string text(const std::string& pointer) const;
  [[nodiscard]] std::vector<std::string> texts(const std::string& pointer) const;
  [[nodiscard]] std::int64_t integer(const std::string& pointer) const;
  [[nodiscard]] double number(const std::string& pointer) const;
  [[nodiscard]] bool flag(const std::string& pointer) const;
  /// The number of elements in an array or object.
  [[nodiscard]] std::size_t size(const std::string& pointer = "") const;

 private:
  std::string text_;
};

}  // namespace hutch::test
