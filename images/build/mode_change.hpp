#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

namespace hutch::images {

/// A mode as chmod(1) takes it, in octal or as in "u=rwX,go-w". No umask applies.
class ModeChange {
 public:
  /// An empty text changes nothing.
  explicit ModeChange(std::string_view text);

  [[nodiscard]] bool empty() const { return actions_.empty(); }
  /// `mode` includes the file's type, and so does the result.
  [[nodiscard]] mode_t apply(mode_t mode) const;

 private:
  struct Action {
    /// The bits that "u", "g" and "o" have selected.
    mode_t scope;
    char operation;
    mode_t bits;
    /// Those of "X", "u", "g" and "o", whose bits depend on the file.
    std::string letters{};
  };

  /// Returns false if it is malformed.
  bool add_clause(std::string_view clause);

  std::vector<Action> actions_;
};

}  // namespace hutch::images
