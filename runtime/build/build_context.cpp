#include "runtime/build/build_context.hpp"

#include "base/error.hpp"
#include "base/io.hpp"

namespace hutch::build {

void BuildContext::print(std::string_view line) const {
  if (options.on_output) {
    options.on_output(line);
  }
  if (options.verbosity == Verbosity::progress) {
    write_all(standard_error, fmt::format("{}\n", line));
  }
}

void BuildContext::notify(const BuildEvent& event) const {
  if (options.on_event) {
    options.on_event(event);
  }
}

void BuildContext::warn(const std::string& text) const {
  notify({.kind = BuildEvent::Kind::warning, .text = text});
  const std::string line = "hutch: warning: " + text;
  print(line);
  if (options.verbosity == Verbosity::warnings) {
    write_all(standard_error, line + "\n");
  }
}

}  // namespace hutch::build
