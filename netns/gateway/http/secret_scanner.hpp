#pragma once

#include <string>
#include <vector>

#include "netns/gateway/http/decoder.hpp"
#include "netns/gateway/http/replacer.hpp"

namespace hutch::netns::http {

/// Buffers encoded bytes that are to be forwarded unchanged, while it searches their decoded form.
class SecretScanner {
 public:
  /// It looks for the texts of `replacements`, which must outlive it.
  SecretScanner(const std::vector<std::string>& codings, const Replacements& replacements);

  void feed(std::string_view piece);
  [[nodiscard]] bool has_found() const { return has_found_; }

  /// Takes the bytes that are too far back to reveal any part of a later match.
  std::string take_safe_bytes();
  std::string take_all() { return std::exchange(held_, {}); }

 private:
  Decoder decoder_;
  const Replacements& replacements_;
  std::size_t longest_text_ = 0;
  std::string held_;
  /// The end of what has been decoded, where a match may have begun.
  std::string tail_;
  bool has_found_ = false;
};

}  // namespace hutch::netns::http
