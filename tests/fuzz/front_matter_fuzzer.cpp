#include "base/text.hpp"
#include "runtime/config/front_matter.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace hutch::fuzz {
namespace {

void check_front_matter(std::string_view markdown) {
  const std::string version = sandbox::version_in_front_matter(markdown);
  require(version.size() <= 128 && printable(version) == version, "a version is safe to print");
}

}  // namespace
}  // namespace hutch::fuzz

HUTCH_FUZZ(hutch::fuzz::check_front_matter)
