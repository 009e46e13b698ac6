#include "base/base64.hpp"

#include <boost/beast/core/detail/base64.hpp>

namespace hutch {

namespace base64 = boost::beast::detail::base64;

std::string to_base64(std::string_view bytes) {
  std::string text(base64::encoded_size(bytes.size()), '\0');
  text.resize(base64::encode(text.data(), bytes.data(), bytes.size()));
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  // `decoded_size` is too small for a text without its padding.
  std::string bytes(text.size(), '\0');
  const auto [size, digits] = base64::decode(bytes.data(), text.data(), text.size());
  const std::string_view rest = text.substr(digits);
  if (digits % 4 == 1 || (!rest.empty() && rest != std::string((4 - digits % 4) % 4, '='))) {
    return std::nullopt;
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace hutch
