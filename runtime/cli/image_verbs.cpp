#include "runtime/cli/verb.hpp"

namespace hutch::cli {

std::span<const Verb> image_verbs() {
  return {};
}

}  // namespace hutch::cli
