#include "images/digest.hpp"

#include <sha2.h>

#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hutch::images {

Digest::Digest(std::span<const unsigned char, hex_size / 2> bytes) : hex_(to_hex(bytes)) {}

Digest Digest::parse(std::string_view text) {
  if (text.starts_with(prefix)) {
    if (const auto digest = try_from_hex(text.substr(prefix.size()))) {
      return *digest;
    }
  }
  fail(ErrorCode::invalid_argument,
       "{} is not a digest; expected 'sha256:' and 64 lower-case hex digits",
       quote(text.substr(0, 160)));
}

std::optional<Digest> Digest::try_from_hex(std::string_view hex) {
  if (hex.size() != hex_size || !is_lower_hex(hex)) {
    return std::nullopt;
  }
  Digest digest;
  digest.hex_ = hex;
  return digest;
}

Digest Digest::of(std::string_view content) {
  return of_pieces([&] { return std::exchange(content, {}); });
}

Digest Digest::of_pieces(const std::function<std::string_view()>& next) {
  SHA2_CTX context;
  ::SHA256Init(&context);
  for (std::string_view piece = next(); !piece.empty(); piece = next()) {
    ::SHA256Update(&context, reinterpret_cast<const unsigned char*>(piece.data()), piece.size());
  }
  std::array<unsigned char, SHA256_DIGEST_LENGTH> bytes{};
  ::SHA256Final(bytes.data(), &context);
  return Digest(bytes);
}

void Digest::require(const Digest& expected, std::string_view what) const {
  if (*this != expected) {
    fail(ErrorCode::invalid_argument,
         "{} has the digest {}, not {}; it is damaged or was altered, so get a fresh copy", what,
         text(), expected.text());
  }
}

std::vector<Digest> chain_ids(std::span<const Digest> diff_ids) {
  std::vector<Digest> chain;
  for (const Digest& diff_id : diff_ids) {
    chain.push_back(chain.empty() ? diff_id
                                  : Digest::of(chain.back().text() + " " + diff_id.text()));
  }
  return chain;
}

}  // namespace hutch::images
