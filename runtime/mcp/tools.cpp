#include "runtime/mcp/tools.hpp"

#include <memory>

#include "base/result.hpp"
#include "runtime/mcp/files.hpp"
#include "runtime/mcp/kernel.hpp"
#include "runtime/mcp/shell.hpp"

namespace hutch::mcp {
namespace {

using SharedShell = std::shared_ptr<Shell>;

constexpr std::int64_t most_lines = 1'000'000'000;

Parameter timeout() {
  return {"timeout", "Seconds until it is stopped", Number{1, 86'400, 120}};
}

std::chrono::seconds timeout_in(const Arguments& given) {
  return std::chrono::seconds(given.number("timeout"));
}

Parameter path() {
  return {"path", "In the sandbox; a relative one starts at the shell's directory, and ~ is home"};
}

Tool shell_tool(const SharedShell& shell) {
  return {
      "shell",
      "Run a command with bash, or sh where there is none, and get its stdout and stderr. The "
      "directory and exported variables carry over to the next call. It has no input and no "
      "terminal. The middle of long output is left out. Start servers with & and send their "
      "output to a file.",
      {{"command", "One or more lines of shell"}, timeout()},
      [=](const Arguments& given) { return shell->run(given.text("command"), timeout_in(given)); }};
}

Tool ipython_tool(const Sandbox& sandbox, const SharedShell& shell) {
  return {"ipython",
          "Run code in an IPython kernel whose variables carry over to the next call. Returns what "
          "it prints, the value of its last expression, and the plots and images that it displays.",
          {{"code", "One cell of Python"}, timeout()},
          [shell, kernel = std::make_shared<Kernel>(sandbox)](const Arguments& given) {
            return kernel->run(given.text("code"), timeout_in(given), shell->directory());
          }};
}

Tool read_file_tool(const Sandbox& sandbox, const SharedShell& shell) {
  return {.name = "read_file",
          .description = "Read lines of a text file, or see a PNG, JPEG, GIF or WebP image.",
          .parameters = {path(),
                         {"offset", "The first line to read", Number{1, most_lines, 1}},
                         {"limit", "The most lines to read", Number{1, most_lines, 2000}}},
          .call =
              [&sandbox, shell](const Arguments& given) {
                return read_file(sandbox, shell->absolute(given.text("path")),
                                 given.number("offset"), given.number("limit"));
              },
          .read_only = true};
}

Tool write_file_tool(const Sandbox& sandbox, const SharedShell& shell) {
  return {"write_file",
          "Create or replace a text file, and create the directories above it.",
          {path(), {"content", "All of the file"}},
          [&sandbox, shell](const Arguments& given) {
            return write_file(sandbox, shell->absolute(given.text("path")), given.text("content"));
          }};
}

Tool edit_file_tool(const Sandbox& sandbox, const SharedShell& shell) {
  return {"edit_file",
          "Replace a piece of text in a file. Write line ends as LF; a file with CRLF keeps those.",
          {path(),
           {"old_text", "Exactly as it is in the file, and enough of it to occur only once"},
           {"new_text", "What takes its place"},
           {"replace_all", "Replace every occurrence", Flag{}}},
          [&sandbox, shell](const Arguments& given) {
            return edit_file(
                sandbox, shell->absolute(given.text("path")),
                {given.text("old_text"), given.text("new_text"), given.flag("replace_all")});
          }};
}

Tool save_artifact_tool(const Sandbox& sandbox, const SharedShell& shell) {
  return {"save_artifact",
          "Deliver a finished file to the user. It outlives the sandbox, and saving under the same "
          "name again makes a new version. For a directory, make an archive first.",
          {path(), {"name", "What to call it, if not as the file", Text{""}}},
          [&sandbox, shell](const Arguments& given) {
            return save_artifact(sandbox, shell->absolute(given.text("path")), given.text("name"));
          }};
}

Tool screenshot_tool(const Sandbox& sandbox) {
  return {.name = "screenshot",
          .description = "See the whole screen of the desktop, on which a web browser is open.",
          .call =
              [&sandbox](const Arguments& /*given*/) {
                return Answer{.images = {Image::of("image/png", unwrap(sandbox.screenshot()))}};
              },
          .read_only = true};
}

Tool click_tool(const Sandbox& sandbox) {
  const Number pixel{0, longest_screen_side - 1};
  return {
      "click",
      "Click or scroll at a pixel of the screenshot.",
      {{"x", "From the left", pixel},
       {"y", "From the top", pixel},
       {"button", "The wheel scrolls by a notch for each click",
        Text{"left", {mouse_button_names.begin(), mouse_button_names.end()}}},
       {"count", "2 is a double click, and 0 only moves the pointer", Number{0, most_clicks, 1}}},
      [&sandbox](const Arguments& given) {
        const auto number = [&](const char* name) { return static_cast<int>(given.number(name)); };
        unwrap(sandbox.click(number("x"), number("y"),
                             unwrap(parse_mouse_button(given.text("button"))), number("count")));
        return Answer{"done"};
      }};
}

Tool type_tool(const Sandbox& sandbox) {
  return {"type",
          "Type text on the desktop, wherever the focus is.",
          {{"text", "In any script; a newline presses Return"}},
          [&sandbox](const Arguments& given) {
            unwrap(sandbox.type(given.text("text")));
            return Answer{"done"};
          }};
}

Tool key_tool(const Sandbox& sandbox) {
  return {"key",
          "Press a key on the desktop. ctrl+l goes to the browser's address bar.",
          {{"key", "A name such as Return, Tab, Page_Down or F5, or several, as in ctrl+shift+t"}},
          [&sandbox](const Arguments& given) {
            unwrap(sandbox.key(given.text("key")));
            return Answer{"done"};
          }};
}

}  // namespace

Service service_for(const Sandbox& sandbox, std::string version) {
  const auto shell = std::make_shared<Shell>(sandbox);
  Service service{
      std::move(version),
      fmt::format("These tools all work in one Linux sandbox, starting in {}.", shell->directory()),
      {shell_tool(shell), ipython_tool(sandbox, shell), read_file_tool(sandbox, shell),
       write_file_tool(sandbox, shell), edit_file_tool(sandbox, shell),
       save_artifact_tool(sandbox, shell)}};
  if (!sandbox.vnc_password().empty()) {
    service.tools.insert(service.tools.end(), {screenshot_tool(sandbox), click_tool(sandbox),
                                               type_tool(sandbox), key_tool(sandbox)});
  }
  return service;
}

}  // namespace hutch::mcp
