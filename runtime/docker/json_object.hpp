#pragma once

#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.hpp"

namespace hutch::docker {

/// Whether it is null, false, 0, "", or a list or object of nothing but those. Go's clients send
/// such values for all that the user did not ask for.
bool is_zero(const Json& value);

/// Reads an object that a client sent, and keeps track of the fields that were read, so that none
/// is ignored by accident. As in Go, the case of a key does not matter, and a field that is missing
/// or null has its zero value. Each error is an `invalid_argument` that names the field.
class JsonObject {
 public:
  /// `value` must outlive this. `path` names it in errors, as in "HostConfig".
  explicit JsonObject(const Json& value, std::string path = {});

  /// Null if it is missing.
  const Json& raw(std::string_view key);
  bool flag(std::string_view key);
  std::int64_t integer(std::string_view key);
  /// For a field whose 0 differs from its absence.
  std::optional<std::int64_t> optional_integer(std::string_view key);
  /// For a duration, which is 0 or at least a millisecond.
  std::chrono::milliseconds nanoseconds(std::string_view key);
  std::string text(std::string_view key);
  /// One text counts as a list of one.
  std::vector<std::string> texts(std::string_view key);
  std::map<std::string, std::string> text_map(std::string_view key);
  JsonObject object(std::string_view key);
  std::vector<JsonObject> objects(std::string_view key);
  /// An object whose keys the client chose, and whose values are objects.
  std::map<std::string, JsonObject> object_map(std::string_view key);

  /// Accepts any value of these fields.
  void ignore(std::initializer_list<std::string_view> keys);
  /// For a text that Hutch has no choice in. It may be empty, or one of the `harmless` values,
  /// which say what Hutch does anyway.
  void require_one_of(std::string_view key, std::initializer_list<std::string_view> harmless,
                      std::string_view reason);
  /// Throws "FIELD is not supported: REASON".
  [[noreturn]] void refuse(std::string_view key, std::string_view reason) const;
  /// Throws if a field that was not read is not at its zero value. Call it last, on each object.
  void refuse_unread() const;

 private:
  [[nodiscard]] std::string name_of(std::string_view key) const;
  [[noreturn]] void fail_type(std::string_view key, std::string_view wanted) const;

  struct Field {
    std::string_view key;
    const Json* value = nullptr;
    bool is_read = false;
  };
  /// By their keys in lower case.
  std::map<std::string, Field> fields_;
  std::string path_;
};

}  // namespace hutch::docker
