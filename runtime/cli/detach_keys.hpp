#pragma once

#include <string>
#include <string_view>

namespace hutch::cli {

/// Finds the keys that detach from a command, in what the user types.
class DetachKeys {
 public:
  /// Takes Docker's syntax, as in "ctrl-p,ctrl-q" or "ctrl-a,d". An empty text never detaches.
  explicit DetachKeys(std::string_view text = "");

  /// Returns what is to be passed on. Keys that may begin the sequence are held back until the next
  /// one decides. Once `were_typed`, the rest is dropped.
  std::string filter(std::string_view typed);
  [[nodiscard]] bool were_typed() const { return !keys_.empty() && held_ == keys_; }

 private:
  std::string keys_;
  std::string held_;
};

}  // namespace hutch::cli
