#include "base/saved_text.hpp"

#include <filesystem>

#include "base/error.hpp"

namespace hutch {
namespace {

std::string from_utf16(std::string_view bytes, bool high_byte_first) {
  std::u16string units;
  for (; bytes.size() >= 2; bytes.remove_prefix(2)) {
    const auto high = static_cast<unsigned char>(bytes[high_byte_first ? 0 : 1]);
    const auto low = static_cast<unsigned char>(bytes[high_byte_first ? 1 : 0]);
    units += static_cast<char16_t>(high << 8 | low);
  }
  try {
    if (bytes.empty()) {
      // The one conversion in the standard library that needs no locale, nor iconv's modules.
      return std::filesystem::path(units).string();
    }
  } catch (const std::filesystem::filesystem_error&) {
    // Half of a surrogate pair.
  }
  fail(ErrorCode::invalid_argument, "it is damaged UTF-16; save it as UTF-8");
}

}  // namespace

std::string decode_saved_text(std::string_view bytes) {
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    return from_utf16(bytes.substr(2), bytes[0] == '\xfe');
  }
  constexpr std::string_view mark = "\xef\xbb\xbf";
  return std::string(bytes.substr(bytes.starts_with(mark) ? mark.size() : 0));
}

}  // namespace hutch
