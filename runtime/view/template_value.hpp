#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/json.hpp"

namespace hutch::view {

/// What a template computes with: a part of its data, or a result. A copy is cheap.
class Value {
 public:
  /// What JSON has lost of a Go type. It decides how null prints and what a missing key gives.
  enum class Shape { other, missing, slice, map, map_of_strings, map_of_slices };

  /// Go's "no value".
  Value();
  explicit Value(Json result);
  /// `data` must outlive the value.
  static Value refer_to(const Json& data);

  [[nodiscard]] const Json& json() const { return *json_; }
  [[nodiscard]] bool is_missing() const { return shape_ == Shape::missing; }
  /// False for what is zero, empty or null.
  [[nodiscard]] bool is_true() const;
  /// These two throw for another type.
  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] std::int64_t integer() const;

  /// `.name`
  [[nodiscard]] Value field(const std::string& name) const;
  /// `index . key`
  [[nodiscard]] Value at(const Value& key) const;
  /// `member` is in this object under `name`, or in this array.
  [[nodiscard]] Value part(const Json& member, std::string_view name = {}) const;

  /// As Go's %v prints it.
  [[nodiscard]] std::string print() const;

 private:
  Value(std::shared_ptr<const Json> json, Shape shape) : json_(std::move(json)), shape_(shape) {}
  [[nodiscard]] bool is_map() const;

  std::shared_ptr<const Json> json_;
  Shape shape_ = Shape::other;
};

/// Go's Sprintf.
std::string format_as_go(std::string_view format, std::span<const Value> arguments);
/// Go's strconv.Quote.
std::string quote_as_go(std::string_view text);
/// What is not a character becomes U+FFFD.
std::string encode_utf8(std::int64_t code);
/// The first `count` characters of UTF-8 text.
std::string_view first_characters(std::string_view text, std::size_t count);

}  // namespace hutch::view
