#include "runtime/desktop/png.hpp"

#include <cstdint>
#include <optional>

#include "hutch/desktop.hpp"

namespace hutch::desktop {
namespace {

using namespace std::string_view_literals;

std::uint32_t read_number(std::string_view bytes) {
  std::uint32_t number = 0;
  for (const char byte : bytes.substr(0, 4)) {
    number = number << 8 | static_cast<unsigned char>(byte);
  }
  return number;
}

/// Takes a chunk of this type off the front, if there is a whole one, and returns its data.
std::optional<std::string_view> take_chunk(std::string_view& rest, std::string_view type) {
  constexpr std::size_t framing = 12;  // The length, the type and a checksum.
  const std::size_t length = read_number(rest);
  if (rest.size() < framing || rest.size() - framing < length || rest.substr(4, 4) != type) {
    return std::nullopt;
  }
  const std::string_view data = rest.substr(8, length);
  rest.remove_prefix(framing + length);
  return data;
}

bool is_screen(std::string_view header) {
  const auto fits = [](std::uint32_t side) { return side > 0 && side <= longest_screen_side; };
  constexpr auto rgb_not_interlaced = "\x08\x02\0\0\0"sv;
  return header.size() == 13 && fits(read_number(header)) && fits(read_number(header.substr(4))) &&
         header.ends_with(rgb_not_interlaced);
}

}  // namespace

bool is_plain_png(std::string_view file) {
  constexpr auto signature = "\x89PNG\r\n\x1a\n"sv;
  if (!file.starts_with(signature)) {
    return false;
  }
  file.remove_prefix(signature.size());
  if (!is_screen(take_chunk(file, "IHDR").value_or("")) || !take_chunk(file, "IDAT")) {
    return false;
  }
  while (take_chunk(file, "IDAT")) {
  }
  return take_chunk(file, "IEND") == ""sv && file.empty();
}

}  // namespace hutch::desktop
