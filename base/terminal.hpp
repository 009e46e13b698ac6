#pragma once

#include <termios.h>

#include "hutch/process.hpp"

namespace hutch {

/// Of our own terminal. The usual size, if there is none.
TerminalSize terminal_size();

/// Leaves the editing of stdin, and Ctrl-C, to another terminal for as long as it lives.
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
