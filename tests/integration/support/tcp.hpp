#pragma once

#include <string>
#include <string_view>

#include "base/fd.hpp"

// Both ends live in the test's own network namespace.
namespace hutch::test {

/// Holds a free port on every address, and accepts nothing.
class Listener {
 public:
  Listener();

  [[nodiscard]] int port() const;
  [[nodiscard]] bool was_called() const;

 private:
  Fd socket_;
};

/// No descriptor if the connection is refused.
Fd try_connect(int port, const std::string& address = "127.0.0.1");
/// Sends `request`, half-closes, and returns the whole reply.
std::string ask(int port, std::string_view request, const std::string& address = "127.0.0.1");

}  // namespace hutch::test
