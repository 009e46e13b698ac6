#include "base/json.hpp"

namespace hutch {

Json parse_json(std::string_view text, const Json::parser_callback_t& callback) {
  return Json::parse(text, callback);
}

Json try_parse_json(std::string_view text, const Json::parser_callback_t& callback) {
  return Json::parse(text, callback, /*allow_exceptions=*/false);
}

std::string to_cbor(const Json& value) {
  std::string bytes;
  Json::to_cbor(value, bytes);
  return bytes;
}

Json from_cbor(std::string_view bytes) {
  return Json::from_cbor(bytes);
}

}  // namespace hutch
