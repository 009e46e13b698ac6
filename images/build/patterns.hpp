#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// The wildcards of COPY and of .dockerignore. A match follows all the ways through a pattern at
// once, so its time is at most the pattern's length times the text's.
namespace hutch::images {

/// Whether `text` has a "*", "?" or "[" that no backslash escapes.
bool has_wildcards(std::string_view text);

class Pattern {
 public:
  /// In a `path`, "**" spans directories. In a `name`, it is the same as "*".
  enum class Syntax { name, path };
  /// A flag for each place in the pattern that some text leads to. Empty if it leads to none.
  using Places = std::string;

  Pattern(std::string_view text, Syntax syntax);

  [[nodiscard]] Places start() const;
  [[nodiscard]] Places advance(Places places, std::string_view text) const;
  [[nodiscard]] static bool is_match(const Places& places);
  /// Whether `name`, which has no slash, leads from `places` to the end.
  [[nodiscard]] bool matches(const Places& places, std::string_view name) const;

 private:
  struct Token {
    enum class Kind {
      one,              ///< A character that `admits` lets through.
      many,             ///< Any number of those.
      optional_parents  ///< No text. The next two tokens, which stand for ".*/", may be skipped.
    };

    Kind kind = Kind::one;
    bool is_negated = false;
    std::vector<std::pair<char32_t, char32_t>> ranges{};

    [[nodiscard]] bool admits(char32_t character) const;
  };

  void add_double_star(std::string_view& rest);
  void add_class(std::string_view& rest);
  void add_literal(std::string_view& rest);
  void add_skips(Places& places) const;

  std::vector<Token> tokens_;
  /// What every name that matches ends with. This rules out most names at once.
  std::string ending_;
};

/// Applies a list of patterns to the entries of one directory. It must not outlive its list.
class Matcher {
 public:
  struct Rule {
    Pattern pattern;
    /// It was written with a "!".
    bool is_exception;
  };

  Matcher() = default;
  /// For the root. The last rule that matches a path, or has matched one of its parents, decides.
  explicit Matcher(std::span<const Rule> rules);

  /// Whether the directory itself matches.
  [[nodiscard]] bool is_matched() const { return is_matched_; }
  [[nodiscard]] bool matches(std::string_view name) const;
  [[nodiscard]] Matcher enter(std::string_view name) const;
  /// Whether `outcome` is the answer for `name` and for all that could be below it.
  [[nodiscard]] bool settles(std::string_view name, bool outcome) const;

 private:
  /// A rule that may yet match something below the directory.
  struct Candidate {
    const Rule* rule;
    Pattern::Places places;
  };

  bool is_matched_ = false;
  std::vector<Candidate> candidates_;
};

/// Takes patterns as a .dockerignore has them, and leaves out those that are empty.
std::vector<Matcher::Rule> parse_rules(std::span<const std::string> lines);

/// Returns the patterns in the bytes of a .dockerignore. An error names the line of a wrong one.
std::vector<std::string> parse_ignore_file(std::string_view bytes);

}  // namespace hutch::images
