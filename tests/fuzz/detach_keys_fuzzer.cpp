#include "base/text.hpp"
#include "runtime/cli/detach_keys.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace hutch::fuzz {
namespace {

/// The first line names the keys, and the rest is typed.
void check_detach_keys(std::string_view text) {
  const Cut parts = cut(text, '\n');
  const std::string_view typed = parts.after.value_or("");
  cli::DetachKeys at_once;
  if (!accepts([&] { at_once = cli::DetachKeys(parts.before); })) {
    return;
  }
  cli::DetachKeys one_by_one = at_once;
  std::string passed;
  for (const char& key : typed) {
    passed += one_by_one.filter({&key, 1});
  }
  require(typed.starts_with(passed), "keys are passed on unchanged and in order");
  require(at_once.filter(typed) == passed && at_once.were_typed() == one_by_one.were_typed(),
          "it does not matter how the keys are split into reads");
}

}  // namespace
}  // namespace hutch::fuzz

HUTCH_FUZZ(hutch::fuzz::check_detach_keys)
