#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/json.hpp"

namespace hutch::view {

struct TemplateTree;

/// A template in the language of Go's text/template, with Docker's functions, over JSON.
/// docs/formatting.md describes it.
class Template {
 public:
  static constexpr std::size_t max_size = 64 << 10;
  /// Of blocks and parentheses together.
  static constexpr std::size_t max_depth = 100;
  /// These two apply to each rendering. The bytes include those of the texts that are not printed.
  static constexpr std::size_t max_steps = 1'000'000;
  static constexpr std::size_t max_bytes = 16 << 20;

  using Lookup = std::function<std::string(const std::string& name)>;

  explicit Template(std::string_view text);

  /// `label` answers `.Label "NAME"`, which the rows of Docker's listings have. What an action
  /// prints has its control characters escaped, except for tabs and newlines.
  [[nodiscard]] std::string render(const Json& data, const Lookup& label = {}) const;
  /// The first line of a table. Each field stands for its `heading`, which functions leave as it
  /// is.
  [[nodiscard]] std::string render_headings(const Lookup& heading) const;

 private:
  std::shared_ptr<const TemplateTree> tree_;
};

/// On one line, and safe for a terminal.
std::string compact_json(const Json& value);

}  // namespace hutch::view
