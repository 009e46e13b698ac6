#include "base/text.hpp"
#include "runtime/build/dockerfile/config_editor.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace hutch::fuzz {
namespace {

void check_instruction(std::string_view text) {
  images::RunConfig config{.env = {"A=one two", "EMPTY="}};
  if (accepts([&] { dockerfile::apply_changes({std::string(text)}, config); })) {
    for (const std::string& entry : config.env) {
      require(entry.find('=') != std::string::npos && entry.front() != '=', "an entry has a name");
      require(accepts([&] { check_text(entry); }), "an entry is text");
    }
    require(config.working_dir.empty() || config.working_dir.starts_with('/'),
            "the working directory is absolute");
  }
  if (text.find_first_of("'\n") == std::string_view::npos && accepts([&] { check_text(text); })) {
    const std::string value(text);
    config = {};
    dockerfile::apply_changes({"ENV B='" + value + "'"}, config);
    require(config.env == std::vector{"B=" + value}, "text in single quotes stays as it is");
  }
}

}  // namespace
}  // namespace hutch::fuzz

HUTCH_FUZZ(hutch::fuzz::check_instruction)
