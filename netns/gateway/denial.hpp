#pragma once

#include <stdexcept>

namespace hutch::netns {

/// The policy forbids a connection or a request. The text is the rule, for the log.
class Denial : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace hutch::netns
