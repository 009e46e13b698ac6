#pragma once

#include <map>
#include <string>
#include <string_view>

#include "netns/gateway/stream.hpp"

namespace hutch::netns::http {

/// Maps each text to find, which must not be empty, to its replacement.
using Replacements = std::map<std::string, std::string>;

/// Replaces in a stream, however that is cut into pieces. The longest match wins.
class Replacer {
 public:
  /// `replacements` must outlive this.
  explicit Replacer(const Replacements& replacements);

  /// Holds back the last word or line, which may be the start of a match. The amount never depends
  /// on whether it is one, or an attacker could guess a secret byte by byte.
  std::string feed(std::string_view piece) { return advance(piece, false); }
  /// Gives the result in parts of a bounded size, however much the text grows.
  void feed(std::string_view piece, const Sink& sink);
  /// Returns all that was held back. The replacer can then be used again.
  std::string finish(std::string_view last_piece = {}) { return advance(last_piece, true); }

 private:
  std::string advance(std::string_view piece, bool is_last);
  [[nodiscard]] std::size_t find_tail() const;

  const Replacements& replacements_;
  bool (*may_be_in_text_)(char);
  std::size_t longest_text_ = 0;
  std::size_t longest_replacement_ = 0;
  std::size_t shortest_text_ = std::string::npos;
  std::string held_;
};

bool holds_any(std::string_view text, const Replacements& replacements);
/// Returns an upper bound on what `replace_in` would add to the size of `text`.
std::size_t growth_of(std::string_view text, const Replacements& replacements);

inline std::string replace_in(std::string_view text, const Replacements& replacements) {
  return replacements.empty() ? std::string(text) : Replacer(replacements).finish(text);
}

}  // namespace hutch::netns::http
