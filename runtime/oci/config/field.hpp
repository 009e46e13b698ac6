#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <nlohmann/json_fwd.hpp>

namespace hutch::oci {

/// A value in a JSON document, which may be absent. Every error names its path. Go writes an unset
/// value as null, so null counts as absent.
class Field {
 public:
  /// `path` names the whole document, and may be empty.
  static Field parse(std::string_view text, std::string path = "");

  explicit operator bool() const { return value_ != nullptr; }
  [[nodiscard]] const std::string& path() const { return path_; }
  [[noreturn]] void refuse(std::string_view reason) const;
  /// Returns this field, or throws if it is absent.
  [[nodiscard]] Field required() const;

  Field operator[](std::string_view key) const;
  [[nodiscard]] std::vector<Field> items() const;
  [[nodiscard]] std::vector<std::pair<std::string, Field>> members() const;

  // An absent field reads as empty, false or 0.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::vector<std::string> texts() const;
  [[nodiscard]] bool flag() const;
  template <std::integral T>
  [[nodiscard]] T number(T least = std::numeric_limits<T>::min(),
                         T most = std::numeric_limits<T>::max()) const {
    if constexpr (std::is_signed_v<T>) {
      return static_cast<T>(signed_number(least, most));
    } else {
      return static_cast<T>(unsigned_number(least, most));
    }
  }
  template <std::integral T>
  [[nodiscard]] std::optional<T> optional_number() const {
    return *this ? std::optional(number<T>()) : std::nullopt;
  }
  /// Throws if the field is absent.
  [[nodiscard]] std::string absolute_path() const;

  /// Looks this field's text up in a table of pairs. Throws if it is absent or unknown.
  [[nodiscard]] auto one_of(const auto& table) const {
    const std::string name = required().text();
    for (const auto& [known, value] : table) {
      if (name == known) {
        return value;
      }
    }
    refuse_name(name);
  }

 private:
  using Document = std::shared_ptr<const nlohmann::json>;

  Field(Document document, const nlohmann::json* value, std::string path);
  [[nodiscard]] Field item(std::size_t index) const;
  [[nodiscard]] std::int64_t signed_number(std::int64_t least, std::int64_t most) const;
  [[nodiscard]] std::uint64_t unsigned_number(std::uint64_t least, std::uint64_t most) const;
  [[noreturn]] void refuse_name(const std::string& name) const;

  Document document_;
  const nlohmann::json* value_;
  std::string path_;
};

/// For the tables of `Field::one_of`.
template <class T>
using Named = std::pair<std::string_view, T>;

}  // namespace hutch::oci
