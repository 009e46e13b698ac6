#include "runtime/mcp/tool.hpp"

#include <algorithm>
#include <cmath>

#include "base/base64.hpp"
#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace hutch::mcp {
namespace {

Json schema_of(const Text& kind) {
  Json schema = {{"type", "string"}};
  if (!kind.choices.empty()) {
    schema["enum"] = kind.choices;
  }
  return schema;
}

Json schema_of(const Number& kind) {
  return {{"type", "integer"}, {"minimum", kind.minimum}, {"maximum", kind.maximum}};
}

Json schema_of(const Flag& /*kind*/) {
  return {{"type", "boolean"}};
}

std::string read_value(const Text& kind, const Json& value) {
  if (!value.is_string()) {
    fail(ErrorCode::invalid_argument, "expected a string");
  }
  const auto& text = value.get_ref<const std::string&>();
  if (!kind.choices.empty() && std::ranges::count(kind.choices, text) == 0) {
    fail(ErrorCode::invalid_argument, "expected one of {}", join(kind.choices, ", "));
  }
  return text;
}

/// Models often put a number or a boolean in quotes.
Json unquoted(const Json& value) {
  constexpr std::size_t max_size = 32;
  const auto* text = value.get_ptr<const std::string*>();
  const bool is_word = text != nullptr && text->size() <= max_size && printable(*text) == *text;
  return is_word ? try_parse_json(to_lower(*text)) : value;
}

std::int64_t read_value(const Number& kind, const Json& given) {
  const Json value = unquoted(given);
  // To JSON Schema, 2.0 is an integer too.
  const double number = value.is_number() ? value.get<double>() : NAN;
  if (number != std::floor(number) || number < static_cast<double>(kind.minimum) ||
      number > static_cast<double>(kind.maximum)) {
    fail(ErrorCode::invalid_argument, "expected a whole number from {} to {}", kind.minimum,
         kind.maximum);
  }
  return static_cast<std::int64_t>(number);
}

bool read_value(const Flag& /*kind*/, const Json& given) {
  const Json value = unquoted(given);
  if (!value.is_boolean()) {
    fail(ErrorCode::invalid_argument, "expected true or false");
  }
  return value.get<bool>();
}

/// Returns null if the parameter is required.
Json default_of(const Parameter& parameter) {
  return std::visit([](const auto& kind) { return Json(kind.default_value); }, parameter.kind);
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

std::string_view image_type_of(std::string_view file) {
  if (file.starts_with("\x89PNG\r\n\x1a\n")) {
    return "image/png";
  }
  if (file.starts_with("\xff\xd8\xff")) {
    return "image/jpeg";
  }
  if (file.starts_with("GIF87a") || file.starts_with("GIF89a")) {
    return "image/gif";
  }
  return file.starts_with("RIFF") && file.find("WEBP", 8) == 8 ? "image/webp" : "";
}

Image Image::of(std::string_view media_type, std::string_view file) {
  if (file.size() > max_image_size) {
    fail(ErrorCode::invalid_argument, "the image has more than {}; make a smaller copy",
         format_size(max_image_size));
  }
  return {std::string(media_type), to_base64(file)};
}

void ToolResult::add_note(std::string_view words) {
  text.append(text.empty() || text.ends_with('\n') ? "[" : "\n[").append(words).append("]");
}

Json describe(const Tool& tool) {
  Json properties = Json::object();
  Json required = Json::array();
  for (const Parameter& parameter : tool.parameters) {
    Json& schema = properties[parameter.name];
    schema = std::visit([](const auto& kind) { return schema_of(kind); }, parameter.kind);
    schema["description"] = parameter.description;
    if (const Json default_value = default_of(parameter); default_value.is_null()) {
      required.push_back(parameter.name);
    } else {
      schema["default"] = default_value;
    }
  }
  return {{"name", tool.name},
          {"description", tool.description},
          {"inputSchema",
           {{"type", "object"},
            {"properties", properties},
            {"required", required},
            {"additionalProperties", false}}},
          {"annotations", {{"readOnlyHint", tool.read_only}}}};
}

Arguments read_arguments(const Tool& tool, const Json& given) {
  for (const auto& item : given.items()) {
    if (std::ranges::count(tool.parameters, item.key(), &Parameter::name) == 0) {
      fail(ErrorCode::invalid_argument, "{} has no argument {}", tool.name, quote(item.key()));
    }
  }
  Arguments arguments;
  for (const Parameter& parameter : tool.parameters) {
    // Some models send null for what they mean to leave out.
    Json value = given.value(parameter.name, Json());
    if (value.is_null()) {
      value = default_of(parameter);
    }
    if (value.is_null()) {
      fail(ErrorCode::invalid_argument, "{} needs the argument '{}'", tool.name, parameter.name);
    }
    const auto read = [&](const auto& kind) {
      arguments.values[parameter.name] = read_value(kind, value);
    };
    in_context("the argument " + quote(parameter.name), [&] { std::visit(read, parameter.kind); });
  }
  return arguments;
}

Json encode(const ToolResult& result) {
  Json content = Json::array();
  // Some models refuse a block of empty text.
  if (!result.text.empty() || result.images.empty()) {
    content.push_back(
        {{"type", "text"}, {"text", result.text.empty() ? "[no output]" : result.text}});
  }
  for (const Image& image : result.images) {
    content.push_back({{"type", "image"}, {"mimeType", image.media_type}, {"data", image.base64}});
  }
  return {{"content", content}, {"isError", result.failed}};
}

}  // namespace hutch::mcp
