#include "runtime/mcp/tool.hpp"

#include "base/base64.hpp"
#include "base/error.hpp"
#include "base/units.hpp"

namespace hutch::mcp {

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
  if (file.size() > largest_image) {
    fail(ErrorCode::invalid_argument, "the image has more than {}; make a smaller copy",
         format_size(largest_image));
  }
  return {std::string(media_type), to_base64(file)};
}

void Answer::remark(std::string_view words) {
  text.append(text.empty() || text.ends_with('\n') ? "[" : "\n[").append(words).append("]");
}

}  // namespace hutch::mcp
