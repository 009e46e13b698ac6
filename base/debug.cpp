#include "base/debug.hpp"

#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

#include "base/text.hpp"
#include "base/timestamp.hpp"
#include "base/variable.hpp"

namespace hutch {
namespace {

constexpr const char* inherited_output = "HUTCH_DEBUG_FD";

int initial_debug_output() {
  // Grandchildren inherit the variable but not the descriptor, so it also names the parent.
  const std::string inherited = variable(inherited_output);
  if (const auto [fd, parent] = cut(inherited, ':');
      parent && *parent == std::to_string(::getppid())) {
    return parse_integer<int>(fd).value_or(-1);
  }
  const std::string wanted = variable("HUTCH_DEBUG");
  return wanted == "1" || wanted == "true" ? STDERR_FILENO : -1;
}

std::atomic<int>& current_debug_output() {
  static std::atomic<int> output = initial_debug_output();
  return output;
}

}  // namespace

BorrowedFd debug_output() {
  return BorrowedFd(current_debug_output().load(std::memory_order_relaxed));
}

void set_debug_output(BorrowedFd output) {
  current_debug_output() = output.get();
}

std::string debug_variable_for_child(int fd) {
  return fmt::format("{}={}:{}", inherited_output, fd, ::getpid());
}

void write_debug_line(std::string_view message) {
  const int saved_errno = errno;
  // Even escaped, a line stays below PIPE_BUF, so a pipe with any room takes it in one piece.
  constexpr std::size_t longest = 900;
  const std::string line =
      fmt::format("{} {}[{}]: {}\n", format_time(now_in_nanoseconds()),
                  program_invocation_short_name, ::getpid(), printable(message.substr(0, longest)));
  pollfd output{debug_output().get(), POLLOUT};
  if (::poll(&output, 1, 0) == 1 && output.revents == POLLOUT) {
    [[maybe_unused]] const ssize_t ignored = ::write(output.fd, line.data(), line.size());
  }
  errno = saved_errno;
}

}  // namespace hutch
