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

/// A place in a JSON document, which may hold nothing. Every error names its path. Go writes what
/// is unset as null, so that counts as nothing too.
class Field {
 public:
  /// `path` names the whole document, and may be empty.
  static Field parse(std::string_view text, std::string path = "");

  explicit operator bool() const { return value_ != nullptr; }
  [[nodiscard]] const std::string& path() const { return path_; }
  [[noreturn]] void refuse(std::string_view reason) const;
  /// Itself, unless it holds nothing.
  [[nodiscard]] Field required() const;

  Field operator[](std::string_view key) const;
  [[nodiscard]] std::vector<Field> items() const;
  [[nodiscard]] std::vector<std::pair<std::string, Field>> members() const;

  // Nothing reads as empty, false or 0.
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
  /// It is required.
  [[nodiscard]] std::string absolute_path() const;

  /// The value that a table of pairs has for this name, which is required.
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
