#include "tests/support/matchers.hpp"

namespace hutch::test {

using testing::AllOf;
using testing::Field;

OutcomeMatcher Exits(int status) {
  return Field("status", &Outcome::status, status);
}

OutcomeMatcher Succeeds() {
  return Exits(0);
}

OutcomeMatcher Prints(const TextMatcher& out) {
  return AllOf(Succeeds(), Field("stdout", &Outcome::out, out));
}

OutcomeMatcher Fails(int status, const std::string& cause) {
  return AllOf(Exits(status), Field("stderr", &Outcome::err, testing::HasSubstr(cause)));
}

}  // namespace hutch::test
