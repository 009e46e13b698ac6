#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace hutch::images {

/// What a job could not do exactly. An image may cause the same warning a million times, so only
/// the first of each kind is kept.
class Warnings {
 public:
  void add(std::string_view kind, std::string text) { by_kind_.emplace(kind, std::move(text)); }

  [[nodiscard]] const std::map<std::string, std::string>& by_kind() const { return by_kind_; }

  [[nodiscard]] std::vector<std::string> all() const {
    std::vector<std::string> texts;
    texts.reserve(by_kind_.size());
    for (const auto& [kind, text] : by_kind_) {
      texts.push_back(text);
    }
    return texts;
  }

 private:
  std::map<std::string, std::string> by_kind_;
};

}  // namespace hutch::images
