#include "runtime/view/template.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace hutch::fuzz {
namespace {

using view::Template;

void check_template(std::string_view text) {
  static const Json data = parse_json(R"({"Name": "/é\u001b[2J", "Count": 3, "Share": 1e7,
      "On": true, "None": null, "Cmd": ["a", "b c"], "Entrypoint": null, "Labels": {"a": "1"},
      "Ports": {"53/udp": null, "80/tcp": [{"HostIp": "::1", "HostPort": "8080"}]}})");
  const auto same = [](const std::string& name) { return name; };
  std::string output;
  const bool accepted = accepts([&] {
    const Template parsed(text);
    output = parsed.render_headings(same);
    output = parsed.render(data, same);
  });
  require(output.size() <= Template::max_bytes, "the output keeps to its limit");
  require(text.find('\x1b') != std::string_view::npos || output.find('\x1b') == std::string::npos,
          "no action prints a control character");
  if (text.find("{{") == std::string_view::npos && text.size() <= Template::max_size) {
    require(accepted && output == text, "text outside actions stays as it is");
  }
}

}  // namespace
}  // namespace hutch::fuzz

HUTCH_FUZZ(hutch::fuzz::check_template)
