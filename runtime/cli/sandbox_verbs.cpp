#include "runtime/cli/verb.hpp"

namespace hutch::cli {

std::span<const Verb> sandbox_verbs() {
  return {};
}

}  // namespace hutch::cli
