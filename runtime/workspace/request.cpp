#include "runtime/workspace/request.hpp"

#include <filesystem>

#include "base/error.hpp"
#include "base/path.hpp"
#include "base/text.hpp"

namespace hutch::workspace {
namespace {

/// Returns where PATH starts in [NAME=]PATH. An equals sign after a slash is part of the path.
std::size_t start_of_path(std::string_view text) {
  const std::size_t mark = text.find_first_of("=/");
  return mark != std::string_view::npos && text[mark] == '=' ? mark + 1 : 0;
}

}  // namespace

Resource parse_upload(const std::string& path) {
  if (path.empty() || path.find('\0') != std::string::npos) {
    fail(ErrorCode::invalid_argument, "a path must not be empty or hold a NUL");
  }
  const std::filesystem::path source = std::filesystem::absolute(path);
  std::string name = split_path(source.lexically_normal().native()).name;
  if (name == ".") {
    fail(ErrorCode::invalid_argument, "the host's root cannot be given to a session");
  }
  return {std::move(name), source};
}

Resource parse_bundle(const std::string& text) {
  constexpr std::string_view extension = ".zip";
  const std::size_t start = start_of_path(text);
  const bool is_named = start > 0;
  Resource bundle = parse_upload(text.substr(start));
  if (is_named) {
    bundle.name = text.substr(0, start - 1);
  } else if (to_lower(bundle.name).ends_with(extension)) {
    bundle.name.resize(bundle.name.size() - extension.size());
  }
  try {
    check_name(bundle.name);
  } catch (const Error& error) {
    throw is_named ? error : with_advice(error, "choose one with NAME=PATH");
  }
  return bundle;
}

std::string resolve_bundle(const std::string& text, const std::string& directory) {
  const std::size_t start = start_of_path(text);
  const std::string path = text.substr(start);
  return text.substr(0, start) +
         (path.empty() ? "" : std::filesystem::path(directory) / path).native();
}

MemoryBinding parse_binding(const std::string& text) {
  const Cut parts = cut(text, ':');
  const std::string_view mode = parts.after.value_or("ro");
  const bool writable = mode == "rw" || mode == "read_write";
  if (!writable && mode != "ro" && mode != "read_only") {
    fail(ErrorCode::invalid_argument, "the mode {} is neither ro nor rw", quote(mode));
  }
  check_name(parts.before);
  return {std::string(parts.before), writable};
}

void check_name(std::string_view name) {
  constexpr std::size_t longest = 64;
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz0123456789._-";
  if (name.empty() || name.size() > longest || name.starts_with('.') || name.starts_with('-') ||
      to_lower(name).find_first_not_of(letters) != std::string::npos) {
    fail(ErrorCode::invalid_argument,
         "the name {} must be 1 to {} letters, digits, dots, hyphens and underscores, and not "
         "start with a dot or hyphen",
         quote(name.substr(0, 2 * longest)), longest);
  }
}

}  // namespace hutch::workspace
