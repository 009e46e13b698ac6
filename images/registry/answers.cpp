#include "images/registry/answers.hpp"

#include "base/text.hpp"
#include "images/format/document.hpp"

namespace hutch::images {

std::string parse_token(std::string_view body) {
  return read_document(body, "the token service's answer", [](const Json& json) {
    std::string token = member_or_empty(json, "token");
    if (token.empty()) {
      token = member_or_empty(json, "access_token");
    }
    if (token.empty() || printable(token) != token) {
      fail(ErrorCode::failed, "it holds no usable token");
    }
    return token;
  });
}

std::string parse_error_message(std::string_view body) {
  const Json json = try_parse_json(body);
  const Json& errors = member(json, "errors");
  const Json& text = errors.is_array() && !errors.empty() ? member(errors.front(), "message")
                                                          : member(json, "details");
  return text.is_string() ? printable(text.get<std::string>().substr(0, 300)) : "";
}

}  // namespace hutch::images
