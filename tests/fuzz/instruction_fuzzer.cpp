#include "runtime/build/instructions.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace hutch::fuzz {
namespace {

using Words = std::vector<std::string>;

void check_instruction(std::string_view text) {
  const Words environment = {"A=one two", "BARE"};
  if (Words entries; accepts([&] { entries = build::parse_instruction(text, environment); })) {
    require(!entries.empty(), "an instruction sets something");
    for (const std::string& entry : entries) {
      require(entry.find('=') != std::string::npos && entry.front() != '=', "an entry has a name");
    }
  }
  if (text.find_first_of("'\n") == std::string_view::npos) {
    const std::string value(text);
    require(build::parse_instruction("ENV B='" + value + "'", environment) == Words{"B=" + value},
            "text in single quotes stays as it is");
  }
}

}  // namespace
}  // namespace hutch::fuzz

HUTCH_FUZZ(hutch::fuzz::check_instruction)
