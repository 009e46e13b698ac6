#include "tests/support/test_store.hpp"

#include <filesystem>

#include <gtest/gtest.h>

#include "base/files.hpp"
#include "base/helper.hpp"

namespace hutch::test {

std::string built_file(std::string_view path) {
  const std::filesystem::path build = helper_path("../..");
  return std::filesystem::absolute(build / path).lexically_normal();
}

TestStore::~TestStore() {
  EXPECT_NO_THROW(remove_sandboxes());
}

void TestStore::remove_sandboxes() const {
  const auto deadline = std::chrono::steady_clock::now() + test_timeout;
  // One that was started with --rm may be deleting itself, so only the result counts.
  for (Words left = entries("sandboxes"); !left.empty(); left = entries("sandboxes")) {
    const Outcome removal = hutch({"rm", "-f", left.front().substr(0, left.front().find('.'))});
    ASSERT_LT(std::chrono::steady_clock::now(), deadline) << removal;
  }
}

Words TestStore::command(const Words& arguments) const {
  return Words{built_file("bin/hutch"), "--root", root()} + global_flags_ + arguments;
}

Outcome TestStore::hutch(const Words& arguments, const RunOptions& options) const {
  return run(command(arguments), options);
}

std::string TestStore::must(const Words& arguments, const RunOptions& options) const {
  return must_run(command(arguments), options);
}

Words TestStore::entries(const std::string& directory) const {
  const Fd found = try_open_file(current_directory, root() + "/" + directory, O_DIRECTORY);
  return found ? list_directory(found) : Words();
}

}  // namespace hutch::test
