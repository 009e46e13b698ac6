#pragma once

#include <ostream>
#include <string>
#include <utility>

#include "base/result.hpp"
#include "hutch/hutch.hpp"
#include "tests/integration/support/fixture.hpp"

namespace hutch {

template <class T>
void PrintTo(const Result<T>& result, std::ostream* stream) {
  if (result) {
    *stream << "a success";
  } else {
    *stream << "error " << static_cast<int>(result.error().code()) << ": " << result.error().what();
  }
}

}  // namespace hutch

namespace hutch::test {

/// The value of a call that must succeed. Its error is thrown, and so fails the test.
template <class T>
T must(Result<T> result) {
  return unwrap(std::move(result));
}

/// A Result whose error has this code, and `cause` somewhere in its message.
MATCHER_P2(FailsWith, code, cause, "") {
  return !arg && arg.error().code() == code &&
         arg.error().message().find(cause) != std::string::npos;
}

/// All that a command prints.
inline std::string output_of(const Sandbox& sandbox, const Words& command,
                             const ExecOptions& options = {}) {
  return must(must(sandbox.exec(command, options)).communicate()).out;
}

class ApiTest : public SandboxTest {
 protected:
  /// The defaults, but with the test's store and the image "probe".
  [[nodiscard]] SandboxConfig config() const {
    return {.image_name = "probe", .root = store.root(), .image_stores = {probe_image_store()}};
  }

  [[nodiscard]] SandboxFactory open_factory() const { return must(SandboxFactory::open(config())); }
};

}  // namespace hutch::test
