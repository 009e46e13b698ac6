#pragma once

#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

// The files in /proc of a container's process, which may end at any moment.
namespace hutch::container {

/// Returns an empty string if the process has ended, or the kernel does not show the file.
inline std::string read_proc_file(BorrowedFd process, const std::string& name) {
  try {
    return read_file(process, name);
  } catch (const Error&) {
    return "";
  }
}

/// Looks `key` up in a file with a "Key: value" on each line. Returns an empty string if it is
/// missing.
inline std::string_view proc_field(std::string_view content, std::string_view key) {
  for (const std::string_view line : split(content, '\n')) {
    if (const Cut field = cut(line, ':'); field.before == key) {
      return trim(field.after.value_or(""));
    }
  }
  return {};
}

}  // namespace hutch::container
