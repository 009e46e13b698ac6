#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hutch::images {

/// A SHA-256 digest. Only a well-formed one can be made, so `hex()` is safe as a file name.
class Digest {
 public:
  static constexpr std::string_view prefix = "sha256:";
  static constexpr std::size_t hex_size = 64;

  Digest() = default;
  explicit Digest(std::span<const unsigned char, hex_size / 2> bytes);

  /// Takes "sha256:" and 64 lower-case hex digits.
  static Digest parse(std::string_view text);
  static std::optional<Digest> try_from_hex(std::string_view hex);
  /// This is for names and documents. Layers go through the worker's faster Hasher.
  static Digest of(std::string_view content);
  /// Hashes what `next` returns, until that is empty.
  static Digest of_pieces(const std::function<std::string_view()>& next);

  [[nodiscard]] const std::string& hex() const { return hex_; }
  [[nodiscard]] std::string text() const { return std::string(prefix) + hex_; }
  /// Returns the twelve digits that listings show.
  [[nodiscard]] std::string brief() const { return hex_.substr(0, 12); }

  /// Throws unless this equals `expected`. `what` names the content in the error.
  void require(const Digest& expected, std::string_view what) const;

  bool operator==(const Digest&) const = default;
  bool operator<(const Digest& other) const { return hex_ < other.hex_; }

 private:
  std::string hex_ = std::string(hex_size, '0');
};

/// Returns each layer's OCI chain id, which names that layer together with all below it.
std::vector<Digest> chain_ids(std::span<const Digest> diff_ids);

}  // namespace hutch::images
