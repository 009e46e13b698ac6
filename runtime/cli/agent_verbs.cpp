#include "runtime/cli/verb.hpp"

namespace hutch::cli {

std::span<const Verb> agent_verbs() {
  static const std::initializer_list<Verb> verbs = {};
  return verbs;
}

}  // namespace hutch::cli
