#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "base/root.hpp"
#include "runtime/copy/tree.hpp"

namespace hutch::copy {

/// This is called with the number of bytes copied so far.
using Progress = std::function<void(std::uint64_t)>;

/// The host or a container, as one half of a copy sees it. It resolves the paths that the user
/// named, and decides who owns new files.
class Side {
 public:
  /// Paths mean what they mean to the caller, and new files are the caller's.
  static Side host() { return {std::nullopt, {}}; }
  /// Paths resolve inside `root`, and new files belong to `owner`.
  static Side container(Root root, Owner owner) { return {std::move(root), owner}; }

  [[nodiscard]] bool is_host() const { return !root_; }

  /// These follow symlinks. `try_find` returns an O_PATH descriptor, which is empty if the path
  /// does not exist.
  [[nodiscard]] Fd try_find(const std::string& path) const;
  [[nodiscard]] Fd open(const std::string& path, int flags) const;
  [[nodiscard]] Fd ensure_directory(const std::string& path) const;

  /// Returns the rules for creating the entries that the other side sends.
  [[nodiscard]] Options options() const;

 private:
  Side(std::optional<Root> root, Owner owner) : root_(std::move(root)), owner_(owner) {}

  std::optional<Root> root_;
  Owner owner_;
};

}  // namespace hutch::copy
