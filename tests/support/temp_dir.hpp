#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

namespace hutch::test {

/// A new directory below $TMPDIR, deleted with its owner. Names are relative to it.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string operator/(std::string_view name) const;

  /// These create missing parents, and return the full path.
  std::string write(std::string_view name, std::string_view content, mode_t mode = 0644) const;
  std::string make_directory(std::string_view name, mode_t mode = 0755) const;
  std::string make_link(std::string_view name, const std::string& target) const;

  [[nodiscard]] std::string read(std::string_view name) const;
  /// True for a dangling link too.
  [[nodiscard]] bool has(std::string_view name) const;

 private:
  [[nodiscard]] std::string with_parents(std::string_view name) const;

  std::string path_;
};

}  // namespace hutch::test
