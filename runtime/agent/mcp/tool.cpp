#include "runtime/agent/mcp/tool.hpp"

namespace hutch::mcp {
namespace {

/// OpenSSL has this, but would slow every start of the command.
std::string encode_base64(std::string_view bytes) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  unsigned int bits = 0;
  int count = 0;
  for (const char byte : bytes) {
    bits = bits << 8 | static_cast<unsigned char>(byte);
    for (count += 8; count >= 6; count -= 6) {
      text += digits[bits >> (count - 6) & 63];
    }
  }
  if (count > 0) {
    text += digits[bits << (6 - count) & 63];
    text.append((6 - count) / 2, '=');
  }
  return text;
}

}  // namespace

const std::string& Arguments::text(const std::string& name) const {
  return std::get<std::string>(values.at(name));
}

std::int64_t Arguments::number(const std::string& name) const {
  return std::get<std::int64_t>(values.at(name));
}

bool Arguments::flag(const std::string& name) const {
  return std::get<bool>(values.at(name));
}

Image Image::of(std::string_view media_type, std::string_view file) {
  return {std::string(media_type), encode_base64(file)};
}

void Answer::remark(std::string_view words) {
  text.append(text.empty() || text.ends_with('\n') ? "[" : "\n[").append(words).append("]");
}

}  // namespace hutch::mcp
