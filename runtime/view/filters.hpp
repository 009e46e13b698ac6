#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hutch/prune.hpp"

namespace hutch::view {

using Labels = std::map<std::string, std::string>;

/// Docker's filters. Each key that was given must match, by any one of its values. Every test
/// passes if its key was not given.
class Filters {
 public:
  /// `keys` are those that `add` accepts.
  explicit Filters(std::vector<std::string> keys) : keys_(std::move(keys)) {}

  /// Takes KEY=VALUE.
  void add(const std::string& text);

  [[nodiscard]] const std::vector<std::string>& keys() const { return keys_; }
  [[nodiscard]] const std::vector<std::string>& values(const std::string& key) const;
  [[nodiscard]] bool has(const std::string& key) const { return given_.contains(key); }
  /// Throws if the key has a value that is none of `choices`.
  void require_one_of(const std::string& key, const std::vector<std::string>& choices) const;
  /// For a key that takes true, false, 1 or 0.
  [[nodiscard]] std::optional<bool> boolean(const std::string& key) const;

  using Test = std::function<bool(const std::string& value)>;
  [[nodiscard]] bool any(const std::string& key, const Test& test) const;
  [[nodiscard]] bool equals(const std::string& key, std::string_view actual) const;
  /// The values are regular expressions, which may match any part. Only "name" and "id" have those.
  [[nodiscard]] bool matches(const std::string& key, const std::string& actual) const;
  /// For the key "label", all of whose values must match.
  [[nodiscard]] bool has_labels(const Labels& labels) const;

  /// What the keys "label", "label!" and "until" say.
  [[nodiscard]] PruneFilter for_prune() const;

 private:
  std::vector<std::string> keys_;
  std::map<std::string, std::vector<std::string>> given_;
  /// Compiled, by their text.
  std::map<std::string, Test> patterns_;
  /// How many of those are more than a plain text.
  std::size_t expressions_ = 0;
};

}  // namespace hutch::view
