#pragma once

#include <termios.h>

#include "hutch/process.hpp"

namespace hutch {

/// Returns the size of our own terminal, or the default size if there is none.
TerminalSize terminal_size();

/// Keeps stdin in raw mode while it lives, so that another terminal handles editing and Ctrl-C.
class RawTerminal {
 public:
  RawTerminal();
  RawTerminal(const RawTerminal&) = delete;
  RawTerminal& operator=(const RawTerminal&) = delete;
  ~RawTerminal();

 private:
  termios saved_{};
};

}  // namespace hutch
