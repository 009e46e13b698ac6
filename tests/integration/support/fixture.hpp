#pragma once

#include <sys/types.h>

#include <cstddef>
#include <functional>
#include <string>

#include <gmock/gmock.h>

#include "tests/integration/support/probe_image.hpp"
#include "tests/support/json_value.hpp"
#include "tests/support/matchers.hpp"
#include "tests/support/skip.hpp"
#include "tests/support/test_store.hpp"
#include "tests/support/user.hpp"

namespace hutch::test {

using testing::AllOf;
using testing::Contains;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::MatchesRegex;
using testing::Not;
using testing::StartsWith;
using testing::UnorderedElementsAre;

inline constexpr std::size_t mebibyte = std::size_t{1} << 20;

/// A command that runs `script` in the image's shell.
Words sh(const std::string& script);
/// The lines of `text`, without empty ones.
Words lines(const std::string& text);
/// Bytes of every value, which are the same in each run and repeat no block.
std::string noise(std::size_t size);

/// Gives each test an empty store that can run the image "probe", and a directory on the host.
class SandboxTest : public testing::Test {
 protected:
  void SetUp() override;

  [[nodiscard]] Outcome hutch(const Words& arguments, const RunOptions& options = {}) const;
  /// `hutch run --rm FLAGS probe COMMAND`
  [[nodiscard]] Outcome run_once(const Words& flags, const Words& command,
                                 const RunOptions& options = {}) const;
  /// `hutch run -d FLAGS probe COMMAND`. Returns the id.
  std::string start(const Words& flags = {}, const Words& command = idle) const;
  /// `hutch exec FLAGS ID COMMAND`
  [[nodiscard]] Outcome exec(const std::string& id, const Words& command,
                             const Words& flags = {}) const;
  /// Runs a script that prepares a test, and throws if it fails. Returns its trimmed output.
  std::string prepare(const std::string& id, const std::string& script) const;

  [[nodiscard]] JsonValue inspect(const std::string& id) const;
  [[nodiscard]] std::string status_of(const std::string& id) const;
  /// The command lines of the sandbox's processes, as seen from inside.
  [[nodiscard]] Words processes_in(const std::string& id) const;
  /// Throws unless the sandbox's log comes to hold `text`.
  void await_log(const std::string& id, const std::string& text) const;

  static inline const Words idle = {"tail", "-f", "/dev/null"};

  /// Goes after the store, whose sandboxes may have it mounted.
  TempDir host;
  TestStore store{{"--image-store", probe_image_store()}};
};

}  // namespace hutch::test
