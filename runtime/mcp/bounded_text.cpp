#include "runtime/mcp/bounded_text.hpp"

#include <utility>

#include "base/text.hpp"

namespace hutch::mcp {

std::vector<Lines::Line> Lines::add(std::string_view chunk) {
  std::vector<Line> complete;
  while (true) {
    const auto [part, rest] = cut(chunk, '\n');
    if (partial_ && partial_->append(part).size() > max_size_) {
      partial_.reset();
    }
    if (!rest) {
      return complete;
    }
    complete.push_back(std::exchange(partial_, ""));
    chunk = *rest;
  }
}

}  // namespace hutch::mcp
