#include "runtime/mcp/files.hpp"

#include <algorithm>
#include <csignal>

#include "base/error.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/mcp/call_queue.hpp"
#include "runtime/mcp/excerpt.hpp"

namespace hutch::mcp {
namespace {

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
        {"sh", "-c", read_script, "sh", path, std::to_string(largest_file + 1)},
        {.timeout = file_timeout, .limit = largest_file}));
  });
}

void store(const Sandbox& sandbox, const std::string& path, std::string_view content) {
  // It is never killed halfway. If we go, it finishes the write or takes it back.
  const Uninterrupted to_the_end;
  in_context("cannot write " + quote(path), [&] {
    unwrap(
        sandbox.check_output({"sh", "-c", write_script, "sh", path, std::to_string(content.size()),
                              ".hutch-draft-" + random_hex(16)},
                             {.input = content, .timeout = file_timeout, .stop_signal = SIGTERM}));
  });
}

/// Empty for what models cannot see.
std::string_view image_type_of(std::string_view file) {
  if (file.starts_with("\x89PNG\r\n\x1a\n")) {
    return "image/png";
  }
  if (file.starts_with("\xff\xd8\xff")) {
    return "image/jpeg";
  }
  if (file.starts_with("GIF87a") || file.starts_with("GIF89a")) {
    return "image/gif";
  }
  return file.starts_with("RIFF") && file.find("WEBP", 8) == 8 ? "image/webp" : "";
}

/// Takes a line off the front, with its newline.
std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, cut(text, '\n').before.size() + 1);
  text.remove_prefix(line.size());
  return line;
}

Answer select_lines(std::string_view text, std::size_t first_line, std::size_t most_lines) {
  const std::size_t total =
      std::ranges::count(text, '\n') + (text.empty() || text.ends_with('\n') ? 0 : 1);
  if (first_line > std::max<std::size_t>(total, 1)) {
    fail(ErrorCode::invalid_argument, "the file ends at line {}", total);
  }
  for (std::size_t number = 1; number < first_line; ++number) {
    take_line(text);
  }
  Excerpt shown;
  std::size_t size = 0;
  std::size_t count = 0;
  for (; count < most_lines && !text.empty(); ++count) {
    const std::string_view line = take_line(text);
    size += line.size();
    if (size > longest_text && count > 0) {
      break;
    }
    shown.append(line);
  }
  Answer answer{.text = shown.text()};
  if (const std::size_t next = first_line + count; next <= total) {
    answer.remark(
        fmt::format("lines {} to {} of {}; offset {} goes on", first_line, next - 1, total, next));
  }
  return answer;
}

}  // namespace

Answer read_file(const Sandbox& sandbox, const std::string& path, std::size_t first_line,
                 std::size_t most_lines) {
  const std::string content = load(sandbox, path);
  if (const std::string_view type = image_type_of(content); !type.empty()) {
    return {.images = {Image::of(type, content)}};
  }
  if (content.find('\0') != std::string::npos) {
    fail(ErrorCode::invalid_argument, "{} is neither text nor an image; look at it with the shell",
         quote(path));
  }
  Answer answer = select_lines(content, first_line, most_lines);
  if (!is_utf8(content)) {
    answer.remark(
        "the file has bytes that are not UTF-8, shown as U+FFFD; edit_file keeps them, but "
        "write_file cannot write them");
  }
  return answer;
}

Answer write_file(const Sandbox& sandbox, const std::string& path, std::string_view content) {
  store(sandbox, path, content);
  return {.text = fmt::format("wrote {} to {}", format_size(content.size()), path)};
}

Answer edit_file(const Sandbox& sandbox, const std::string& path, const Edit& edit) {
  const std::string before = load(sandbox, path);
  const auto [after, count] =
      in_context("cannot edit " + quote(path), [&] { return apply_edit(before, edit); });
  store(sandbox, path, after);
  return {.text =
              fmt::format("replaced {} {} in {}", count, count == 1 ? "match" : "matches", path)};
}

Answer save_artifact(const Sandbox& sandbox, const std::string& path, const std::string& name) {
  // The saving is a copy. In case the file is swapped meanwhile, the answer holds no digest.
  in_context("cannot read " + quote(path), [&] {
    unwrap(sandbox.check_output({"sh", "-c", read_script, "sh", path, "1"},
                                {.timeout = file_timeout, .limit = 1}));
  });
  const Artifact saved = unwrap(sandbox.save_artifact(path, name));
  return {.text =
              fmt::format("saved {} as {}@{}", format_size(saved.size), saved.name, saved.version)};
}

}  // namespace hutch::mcp
