#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "images/build/source_tree.hpp"

// What --chown and --chmod mean.
namespace hutch::images {

struct FileOwner {
  uid_t uid = 0;
  gid_t gid = 0;
};

/// Takes USER[:GROUP]. Without a group, a name has its account's, and a number the same number.
/// Names are looked up in the /etc/passwd and /etc/group of `image`.
FileOwner resolve_owner(std::string_view text, const SourceTree& image);

/// A mode as chmod(1) takes it, in octal or as in "u=rwX,go-w". No umask applies.
class ModeChange {
 public:
  /// An empty text changes nothing.
  explicit ModeChange(std::string_view text);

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
