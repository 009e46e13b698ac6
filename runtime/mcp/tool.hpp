#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <nlohmann/json_fwd.hpp>

// Tools, their arguments and their results.
namespace hutch::mcp {

struct Text {
  std::optional<std::string> default_value;
  /// If this is empty, any text is allowed.
  std::vector<std::string> choices;
};

struct Number {
  std::int64_t minimum = 0;
  std::int64_t maximum = 0;
  std::optional<std::int64_t> default_value;
};

struct Flag {
  std::optional<bool> default_value = false;
};

/// A parameter is required unless it has a default value.
struct Parameter {
  std::string name;
  std::string description;
  std::variant<Text, Number, Flag> kind;
};

/// A value for each parameter of a tool, of the right kind.
struct Arguments {
  std::map<std::string, std::variant<std::string, std::int64_t, bool>> values;

  [[nodiscard]] const std::string& text(const std::string& name) const;
  [[nodiscard]] std::int64_t number(const std::string& name) const;
  [[nodiscard]] bool flag(const std::string& name) const;
};

/// The limit on the text in one tool result, in bytes.
inline constexpr std::size_t max_text_size = 32 << 10;
/// Models do not accept larger images.
inline constexpr std::size_t max_image_size = 5 << 20;

/// Returns an empty string unless it is an image of a type that models accept.
std::string_view image_type_of(std::string_view file);

struct Image {
  std::string media_type;
  std::string base64;

  /// Throws if it is too large.
  static Image of(std::string_view media_type, std::string_view file);
};

struct ToolResult {
  /// Bytes that are not UTF-8 are replaced when this is sent.
  std::string text;
  std::vector<Image> images;
  bool failed = false;

  /// Adds a line from Hutch itself, in brackets.
  void add_note(std::string_view words);
};

struct Tool {
  std::string name;
  std::string description;
  std::vector<Parameter> parameters;
  /// An exception becomes a failed result. The thread's interrupt check cancels it.
  std::function<ToolResult(const Arguments&)> call;
  bool read_only = false;
};

// These convert between the types above and MCP's JSON.

nlohmann::json describe(const Tool& tool);

/// Validates an object against the schema from `describe`, and fills in the default values.
Arguments read_arguments(const Tool& tool, const nlohmann::json& given);

nlohmann::json encode(const ToolResult& result);

}  // namespace hutch::mcp
