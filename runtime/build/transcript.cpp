#include "runtime/build/transcript.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace hutch::build {

Transcript::Transcript(LineSink sink, const std::vector<std::string>& secrets)
    : sink_(std::move(sink)) {
  for (std::string secret : secrets) {
    // A line of output never holds these as they are.
    std::ranges::replace(secret, '\r', '\n');
    std::ranges::replace(secret, '\t', '\n');
    for (const std::string_view line : split(secret, '\n')) {
      if (trim(line).size() >= shortest_mask) {
        masked_.emplace_back(trim(line));
      }
    }
  }
  std::ranges::sort(masked_, std::greater(), &std::string::size);
}

void Transcript::add(std::string_view output) {
  // A secret that starts in a piece must have arrived whole before that piece is given out.
  const std::size_t lookahead = masked_.empty() ? 0 : masked_.front().size();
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
    if (byte == '\n') {
      end_line();
    } else if (line_.size() >= longest_line + lookahead) {
      give_out_piece();
    }
  }
}

void Transcript::finish() {
  if (!line_.empty()) {
    end_line();
  }
}

void Transcript::end_line() {
  do {
    give_out_piece();
  } while (!line_.empty());
}

void Transcript::give_out_piece() {
  std::size_t size = longest_line;
  for (const std::string& secret : masked_) {
    if (const std::size_t at = line_.rfind(secret, longest_line - 1); at != std::string::npos) {
      size = std::max(size, at + secret.size());
    }
  }
  std::string piece = line_.substr(0, size);
  line_.erase(0, size);

  constexpr std::string_view mask = "***";
  for (const std::string& secret : masked_) {
    for (std::size_t at = piece.find(secret); at != std::string::npos;
         at = piece.find(secret, at + mask.size())) {
      piece.replace(at, secret.size(), mask);
    }
  }
  last_.push_back(printable(piece));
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
