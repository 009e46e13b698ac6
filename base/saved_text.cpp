#include "base/saved_text.hpp"

#include "base/error.hpp"
#include <boost/endian/arithmetic.hpp>
#include <boost/locale/encoding_utf.hpp>

namespace hutch {
namespace {

/// This part of Boost.Locale is header-only. Unlike iconv, it works in a static program.
template <class Unit>
std::string from_utf16(std::string_view bytes) {
  namespace conv = boost::locale::conv;
  const auto* units = reinterpret_cast<const Unit*>(bytes.data());
  try {
    if (bytes.size() % 2 == 0) {
      return conv::utf_to_utf<char>(units, units + bytes.size() / 2, conv::stop);
    }
  } catch (const conv::conversion_error&) {
    // The text has half of a surrogate pair.
  }
  fail(ErrorCode::invalid_argument, "it is damaged UTF-16; save it as UTF-8");
}

}  // namespace

std::string decode_saved_text(std::string_view bytes) {
  if (bytes.starts_with("\xff\xfe")) {
    return from_utf16<boost::endian::little_uint16_t>(bytes.substr(2));
  }
  if (bytes.starts_with("\xfe\xff")) {
    return from_utf16<boost::endian::big_uint16_t>(bytes.substr(2));
  }
  constexpr std::string_view mark = "\xef\xbb\xbf";
  return std::string(bytes.substr(bytes.starts_with(mark) ? mark.size() : 0));
}

}  // namespace hutch
