#include "runtime/build/transcript.hpp"

#include <utility>

#include "base/text.hpp"

namespace hutch::build {

void Transcript::add(std::string_view output) {
  for (const char byte : output) {
    // A progress bar starts its line again, and only its last state is worth keeping.
    if (std::exchange(after_return_, byte == '\r') && byte != '\n' && byte != '\r') {
      line_.clear();
    }
    if (byte == '\t') {
      line_ += "    ";
    } else if (byte != '\n' && byte != '\r') {
      line_ += byte;
    }
    if (byte == '\n' || line_.size() >= longest_line) {
      end_line();
    }
  }
}

void Transcript::finish() {
  if (!line_.empty()) {
    end_line();
  }
}

void Transcript::end_line() {
  last_.push_back(printable(std::exchange(line_, "")));
  if (last_.size() > lines_kept) {
    last_.pop_front();
  }
  if (sink_) {
    sink_(last_.back());
  }
}

std::string Transcript::last_lines() const {
  std::string text;
  for (const std::string& line : last_) {
    text += "\n  " + line;
  }
  return text;
}

}  // namespace hutch::build
