#include "tests/support/temp_dir.hpp"

#include <unistd.h>

#include <cstdint>
#include <cstdlib>

#include <gtest/gtest.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/path.hpp"
#include "base/remove_tree.hpp"

namespace hutch::test {

TempDir::TempDir() {
  const char* parent = std::getenv("TMPDIR");
  path_ = fmt::format("{}/hutch-test-XXXXXX", parent != nullptr && *parent != 0 ? parent : "/tmp");
  if (::mkdtemp(path_.data()) == nullptr) {
    fail_errno("create {}", quote(path_));
  }
}

TempDir::~TempDir() {
  const auto [parent, name] = split_path(path_);
  EXPECT_NO_THROW(remove_tree(open_directory(current_directory, parent), name));
}

std::string TempDir::operator/(std::string_view name) const {
  return fmt::format("{}/{}", path_, name);
}

std::string TempDir::with_parents(std::string_view name) const {
  std::string path = *this / name;
  ensure_directory(current_directory, split_path(path).parent, 0755);
  return path;
}

std::string TempDir::write(std::string_view name, std::string_view content, mode_t mode) const {
  std::string path = with_parents(name);
  const Fd file = open_file(current_directory, path, O_WRONLY | O_CREAT | O_TRUNC, mode);
  write_all(file, content);
  check(::fchmod(file.get(), mode), "set the mode of {}", quote(path));
  return path;
}

std::string TempDir::make_directory(std::string_view name, mode_t mode) const {
  std::string path = *this / name;
  const Fd directory = ensure_directory(current_directory, path, mode);
  check(::fchmod(directory.get(), mode), "set the mode of {}", quote(path));
  return path;
}

std::string TempDir::make_link(std::string_view name, const std::string& target) const {
  std::string path = with_parents(name);
  check(::symlink(target.c_str(), path.c_str()), "create the link {}", quote(path));
  return path;
}

std::string TempDir::read(std::string_view name) const {
  return read_file(current_directory, *this / name, SIZE_MAX);
}

bool TempDir::has(std::string_view name) const {
  return try_status_of(current_directory, *this / name).has_value();
}

}  // namespace hutch::test
