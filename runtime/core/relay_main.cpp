#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "base/error.hpp"
#include "base/io.hpp"

// hutch-relay copies stdin to stdout, for `spawn_relay`.
namespace hutch {
namespace {

/// Takes nothing from stdin, which others may read after us, once stdout has hung up.
bool await_input() {
  std::array<pollfd, 2> ends = {{{STDIN_FILENO, POLLIN}, {STDOUT_FILENO, 0}}};
  wait_for_any(ends);
  return ends[1].revents == 0;
}

void relay() {
  std::array<char, 64 << 10> buffer;
  while (const std::size_t count = await_input() ? read_some(standard_input, buffer) : 0) {
    write_all(standard_output, {buffer.data(), count});
  }
}

}  // namespace
}  // namespace hutch

int main() {
  // The keys of a terminal that we read are meant for the program that started us.
  for (const int number : {SIGINT, SIGQUIT, SIGPIPE}) {
    (void)std::signal(number, SIG_IGN);
  }
  try {
    hutch::relay();
    return EXIT_SUCCESS;
  } catch (const hutch::Error& error) {
    // A reader that has had enough is no failure.
    const int number = error.error_number();
    return number == EPIPE || number == ECONNRESET ? EXIT_SUCCESS : number;
  }
}
