#pragma once

#include <string>
#include <string_view>

#include "hutch/sandbox.hpp"
#include "runtime/mcp/edit.hpp"
#include "runtime/mcp/tool.hpp"

// The file tools. They run commands as the sandbox's user, and so can do just what its shell can,
// whereas a copy acts as the sandbox's root. Paths are absolute.
namespace hutch::mcp {

/// An image as an image, and else some of its lines, counted from 1.
Answer read_file(const Sandbox& sandbox, const std::string& path, std::size_t first_line,
                 std::size_t most_lines);

Answer write_file(const Sandbox& sandbox, const std::string& path, std::string_view content);

Answer edit_file(const Sandbox& sandbox, const std::string& path, const Edit& edit);

/// An empty `name` means the file's own.
Answer save_artifact(const Sandbox& sandbox, const std::string& path, const std::string& name);

}  // namespace hutch::mcp
