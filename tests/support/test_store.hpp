#pragma once

#include <string>
#include <string_view>

#include "tests/support/subprocess.hpp"
#include "tests/support/temp_dir.hpp"

namespace hutch::test {

/// A file of the build under test, such as "bin/hutch". That build is the one whose helpers are in
/// use: ours, unless $HUTCH_HELPER_DIR names another's.
std::string built_file(std::string_view path);

/// A store of its own for one test, which takes its sandboxes with it when it goes.
class TestStore {
 public:
  /// `global_flags` go into every command.
  explicit TestStore(Words global_flags = {}) : global_flags_(std::move(global_flags)) {}
  ~TestStore();

  /// Does not exist until a command makes it.
  [[nodiscard]] std::string root() const { return directory_ / "store"; }
  /// The command line of `hutch ARGUMENTS` on this store.
  [[nodiscard]] Words command(const Words& arguments) const;

  /// As `run` and `must_run`.
  [[nodiscard]] Outcome hutch(const Words& arguments, const RunOptions& options = {}) const;
  std::string must(const Words& arguments, const RunOptions& options = {}) const;

  /// The names in one of the store's directories, read from the disk.
  [[nodiscard]] Words entries(const std::string& directory) const;

 private:
  void remove_sandboxes() const;

  TempDir directory_;
  Words global_flags_;
};

}  // namespace hutch::test
