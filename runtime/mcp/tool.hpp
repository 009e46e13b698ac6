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

// What a tool is, with no JSON in sight.
namespace hutch::mcp {

struct Text {
  std::optional<std::string> fallback;
  /// Empty allows any text.
  std::vector<std::string> choices;
};

struct Number {
  std::int64_t least = 0;
  std::int64_t most = 0;
  std::optional<std::int64_t> fallback;
};

struct Flag {
  std::optional<bool> fallback = false;
};

/// It is required unless its kind has a fallback.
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

/// Models take no larger ones.
inline constexpr std::size_t largest_image = 5 << 20;

struct Image {
  std::string media_type;
  std::string base64;

  /// Throws if it is too large.
  static Image of(std::string_view media_type, std::string_view file);
};

struct Answer {
  /// What is not UTF-8 is replaced on the way out.
  std::string text;
  std::vector<Image> images;
  bool failed = false;

  /// Adds a line from Hutch itself, in brackets.
  void remark(std::string_view words);
};

struct Tool {
  std::string name;
  std::string description;
  std::vector<Parameter> parameters;
  /// What it throws becomes a failed answer. The thread's interrupt check cancels it.
  std::function<Answer(const Arguments&)> call;
  bool read_only = false;
};

// Tools, arguments and answers in MCP's JSON.

nlohmann::json describe(const Tool& tool);

/// Holds an object to the schema that `describe` gives, and fills in the fallbacks.
Arguments read_arguments(const Tool& tool, const nlohmann::json& given);

nlohmann::json encode(const Answer& answer);

}  // namespace hutch::mcp
