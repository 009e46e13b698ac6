#include "tests/integration/support/terminal.hpp"

#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/pidfd.hpp"
#include "base/text.hpp"

namespace hutch::test {

Terminal::Terminal(const Words& argv, TerminalSize size)
    : outcome_{.command = join(argv, " ")},
      master_(open_file(current_directory, "/dev/ptmx", O_RDWR | O_NOCTTY)),
      child_(start(argv, size)) {}

Child Terminal::start(const Words& argv, TerminalSize size) const {
  resize(size);
  check(::unlockpt(master_.get()), "unlock a terminal");
  const Fd peer(
      check(::ioctl(master_.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC), "open a terminal"));
  return spawn({.argv = Words{"setsid", "--ctty"} + argv, .fds = {peer, peer, peer}});
}

void Terminal::type(std::string_view keys) const {
  write_all(master_, keys);
}

void Terminal::resize(TerminalSize size) const {
  const winsize window{.ws_row = size.rows, .ws_col = size.columns};
  check(::ioctl(master_.get(), TIOCSWINSZ, &window), "resize a terminal");
}

bool Terminal::is_cooked() const {
  termios modes{};
  check(::tcgetattr(master_.get(), &modes), "read a terminal's modes");
  return (modes.c_lflag & ECHO) != 0 && (modes.c_lflag & ICANON) != 0;
}

bool Terminal::read_screen() {
  if (!wait_for(master_, POLLIN, test_timeout)) {
    fail(ErrorCode::timed_out, "`{}` hangs after showing {}", outcome_.command,
         quote(outcome_.out));
  }
  std::array<char, 4096> buffer;
  const ssize_t count = ::read(master_.get(), buffer.data(), buffer.size());
  if (count < 0 && errno == EIO) {
    return false;
  }
  outcome_.out.append(buffer.data(), check(count, "read a terminal"));
  return true;
}

const std::string& Terminal::await_output(std::string_view text) {
  while (outcome_.out.find(text) == std::string::npos) {
    if (!read_screen()) {
      fail(ErrorCode::failed, "`{}` showed {}, but never {}", outcome_.command, quote(outcome_.out),
           quote(text));
    }
  }
  return outcome_.out;
}

Outcome Terminal::finish() {
  while (read_screen()) {
  }
  outcome_.status = wait_for_status(child_);
  return outcome_;
}

Outcome Terminal::close() {
  master_.reset();
  if (!wait_for(open_pidfd(child_.pid()), POLLIN, test_timeout)) {
    fail(ErrorCode::timed_out, "`{}` outlives its terminal", outcome_.command);
  }
  outcome_.status = wait_for_status(child_);
  return outcome_;
}

}  // namespace hutch::test
