#include <algorithm>
#include <csignal>
#include <string_view>

#include "base/error.hpp"
#include "base/excerpt.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "hutch/interrupt.hpp"
#include "runtime/mcp/context.hpp"
#include "runtime/mcp/edit.hpp"

namespace hutch::mcp {
namespace {

// These tools run commands as the sandbox's user, and so can do just what its shell can,
// whereas the core's file calls act as the sandbox's root. Paths are absolute.

using namespace std::chrono_literals;

constexpr const char* read_script =
#include "runtime/mcp/read_file.sh.inc"
    ;
constexpr const char* write_script =
#include "runtime/mcp/write_file.sh.inc"
    ;

constexpr auto file_timeout = 60s;

std::string load(const Sandbox& sandbox, const std::string& path) {
  return in_context("cannot read " + quote(path), [&] {
    return unwrap(sandbox.check_output(
        {"sh", "-c", read_script, "sh", path, std::to_string(max_file_size + 1)},
        {.timeout = file_timeout, .limit = max_file_size}));
  });
}

void store(const Sandbox& sandbox, const std::string& path, std::string_view content) {
  // The script is never killed halfway. If we exit, it finishes the write or undoes it.
  const InterruptScope uninterrupted(nullptr);
  in_context("cannot write " + quote(path), [&] {
    unwrap(
        sandbox.check_output({"sh", "-c", write_script, "sh", path, std::to_string(content.size()),
                              ".hutch-draft-" + random_hex(16)},
                             {.input = content, .timeout = file_timeout, .stop_signal = SIGTERM}));
  });
}

/// Takes a line off the front, with its newline.
std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, cut(text, '\n').before.size() + 1);
  text.remove_prefix(line.size());
  return line;
}

ToolResult select_lines(std::string_view text, std::size_t first_line, std::size_t max_lines) {
  const std::size_t total =
      std::ranges::count(text, '\n') + (text.empty() || text.ends_with('\n') ? 0 : 1);
  if (first_line > std::max<std::size_t>(total, 1)) {
    fail(ErrorCode::invalid_argument, "the file ends at line {}", total);
  }
  for (std::size_t number = 1; number < first_line; ++number) {
    take_line(text);
  }
  Excerpt shown(max_text_size);
  std::size_t size = 0;
  std::size_t count = 0;
  for (; count < max_lines && !text.empty(); ++count) {
    const std::string_view line = take_line(text);
    size += line.size();
    if (size > max_text_size && count > 0) {
      break;
    }
    shown.append(line);
  }
  ToolResult result{.text = shown.text()};
  if (const std::size_t next = first_line + count; next <= total) {
    result.add_note(
        fmt::format("lines {} to {} of {}; offset {} goes on", first_line, next - 1, total, next));
  }
  return result;
}

/// Returns an image, or else some lines of text. Lines are counted from 1.
ToolResult read_file(const Sandbox& sandbox, const std::string& path, std::size_t first_line,
                     std::size_t max_lines) {
  const std::string content = load(sandbox, path);
  if (const std::string_view type = image_type_of(content); !type.empty()) {
    return {.images = {Image::of(type, content)}};
  }
  if (content.find('\0') != std::string::npos) {
    fail(ErrorCode::invalid_argument, "{} is neither text nor an image; look at it with the shell",
         quote(path));
  }
  ToolResult result = select_lines(content, first_line, max_lines);
  if (!is_utf8(content)) {
    result.add_note(
        "the file has bytes that are not UTF-8, shown as U+FFFD; edit_file keeps them, but "
        "write_file cannot write them");
  }
  return result;
}

ToolResult write_file(const Sandbox& sandbox, const std::string& path, std::string_view content) {
  store(sandbox, path, content);
  return {.text = fmt::format("wrote {} to {}", format_size(content.size()), path)};
}

ToolResult edit_file(const Sandbox& sandbox, const std::string& path, const Edit& edit) {
  const std::string before = load(sandbox, path);
  const auto [after, count] =
      in_context("cannot edit " + quote(path), [&] { return apply_edit(before, edit); });
  store(sandbox, path, after);
  return {.text =
              fmt::format("replaced {} {} in {}", count, count == 1 ? "match" : "matches", path)};
}

/// Every version is kept, so a model could otherwise fill the host's disk with one file.
void check_room_for_artifact(const Context& context) {
  const std::optional<std::uint64_t> limit = context.disk_limit();
  if (!limit) {
    return;
  }
  // Even an empty version has a directory and a record.
  constexpr std::uint64_t overhead = 8 << 10;
  const SessionStore store = unwrap(SessionStore::open(context.sandbox.store_root()));
  std::uint64_t used = 0;
  for (const Artifact& artifact : unwrap(store.artifacts(context.sandbox.session_id()))) {
    used += artifact.size + overhead;
  }
  if (used >= *limit) {
    fail(ErrorCode::conflict,
         "the artifacts have reached the disk limit of {}; only the user can remove some",
         format_size(*limit));
  }
}

/// An empty `name` means the file's own.
ToolResult save_artifact(const Sandbox& sandbox, const std::string& path, const std::string& name) {
  // Saving acts as root, so first check that the user can read the file. It could still be swapped
  // after the check, so the result holds no digest of its content.
  in_context("cannot read " + quote(path), [&] {
    unwrap(sandbox.check_output({"sh", "-c", read_script, "sh", path, "1"},
                                {.timeout = file_timeout, .limit = 1}));
  });
  const Artifact saved = unwrap(sandbox.save_artifact(path, name));
  return {.text =
              fmt::format("saved {} as {}@{}", format_size(saved.size), saved.name, saved.version)};
}

constexpr std::int64_t max_lines = 1'000'000'000;

Parameter path() {
  return {"path", "In the sandbox; a relative one starts at the shell's directory, and ~ is home"};
}

Tool read_file_tool(const Context& context) {
  return {.name = "read_file",
          .description = "Read lines of a text file, or see a PNG, JPEG, GIF or WebP image.",
          .parameters = {path(),
                         {"offset", "The first line to read", Number{1, max_lines, 1}},
                         {"limit", "The most lines to read", Number{1, max_lines, 2000}}},
          .call =
              [context](const Arguments& given) {
                return read_file(context.sandbox, context.absolute(given.text("path")),
                                 given.number("offset"), given.number("limit"));
              },
          .read_only = true};
}

Tool write_file_tool(const Context& context) {
  return {"write_file",
          "Create or replace a text file, and create the directories above it.",
          {path(), {"content", "All of the file"}},
          [context](const Arguments& given) {
            return write_file(context.sandbox, context.absolute(given.text("path")),
                              given.text("content"));
          }};
}

Tool edit_file_tool(const Context& context) {
  return {"edit_file",
          "Replace a piece of text in a file. Write line ends as LF; a file with CRLF keeps those.",
          {path(),
           {"old_text", "Exactly as it is in the file, and enough of it to occur only once"},
           {"new_text", "What takes its place"},
           {"replace_all", "Replace every occurrence", Flag{}}},
          [context](const Arguments& given) {
            return edit_file(
                context.sandbox, context.absolute(given.text("path")),
                {given.text("old_text"), given.text("new_text"), given.flag("replace_all")});
          }};
}

Tool save_artifact_tool(const Context& context) {
  return {"save_artifact",
          "Deliver a finished file to the user. It outlives the sandbox, and saving under the same "
          "name again makes a new version. For a directory, make an archive first.",
          {path(), {"name", "What to call it, if not as the file", Text{""}}},
          [context](const Arguments& given) {
            check_room_for_artifact(context);
            return save_artifact(context.sandbox, context.absolute(given.text("path")),
                                 given.text("name"));
          }};
}

}  // namespace

std::vector<Tool> file_tools(const Context& context) {
  return {read_file_tool(context), write_file_tool(context), edit_file_tool(context),
          save_artifact_tool(context)};
}

}  // namespace hutch::mcp
