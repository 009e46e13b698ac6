#include "netns/gateway/http/message.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace hutch::netns::http {
namespace {

bool has_name(const Head::Field& field, std::string_view lower_name) {
  return field.name.size() == lower_name.size() && to_lower(field.name) == lower_name;
}

}  // namespace

std::vector<std::string> Head::values_of(std::string_view name) const {
  std::vector<std::string> values;
  for (const Field& field : fields) {
    if (has_name(field, name)) {
      values.push_back(field.value);
    }
  }
  return values;
}

std::vector<std::string> Head::items_of(std::string_view name) const {
  const std::string list = to_lower(join(values_of(name), ","));
  std::vector<std::string> items;
  for (const std::string_view item : split(list, ',')) {
    if (!trim(item).empty()) {
      items.emplace_back(trim(item));
    }
  }
  return items;
}

void Head::erase(std::string_view name) {
  std::erase_if(fields, [&](const Field& field) { return has_name(field, name); });
}

void Head::set(const std::string& name, const std::string& value) {
  erase(to_lower(name));
  fields.push_back({name, value});
}

std::string Head::text() const {
  const char* version = is_http_1_0 ? "HTTP/1.0" : "HTTP/1.1";
  std::string text = status == 0 ? fmt::format("{} {} {}\r\n", method, target, version)
                                 : fmt::format("{} {} {}\r\n", version, status, reason);
  for (const Field& field : fields) {
    text.append(field.name).append(": ").append(field.value).append("\r\n");
  }
  if (framing == Framing::length) {
    text += fmt::format("Content-Length: {}\r\n", length);
  } else if (framing == Framing::chunks) {
    text += "Transfer-Encoding: chunked\r\n";
  }
  return text + "\r\n";
}

}  // namespace hutch::netns::http
