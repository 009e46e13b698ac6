#include "base/terminal.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/error.hpp"

namespace hutch {

TerminalSize terminal_size() {
  for (const int fd : {STDOUT_FILENO, STDIN_FILENO, STDERR_FILENO}) {
    if (winsize window{}; ::ioctl(fd, TIOCGWINSZ, &window) == 0 && window.ws_row > 0) {
      return {window.ws_row, window.ws_col};
    }
  }
  return {};
}

RawTerminal::RawTerminal() {
  check(::tcgetattr(STDIN_FILENO, &saved_), "read the terminal's settings");
  termios raw = saved_;
  ::cfmakeraw(&raw);
  check(::tcsetattr(STDIN_FILENO, TCSADRAIN, &raw), "set up the terminal");
}

RawTerminal::~RawTerminal() {
  ::tcsetattr(STDIN_FILENO, TCSADRAIN, &saved_);
}

}  // namespace hutch
