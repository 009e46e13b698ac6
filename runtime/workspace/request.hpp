#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hutch::workspace {

/// A file or directory of the host, of which a session gets a read-only copy.
struct Resource {
  std::string name;
  /// An absolute path.
  std::string source;
};

struct MemoryBinding {
  std::string name;
  bool writable = false;

  bool operator==(const MemoryBinding&) const = default;
};

/// The resources and memory stores that a sandbox's config asks for.
struct Request {
  std::vector<Resource> uploads;
  std::vector<Resource> skills;
  std::vector<Resource> plugins;
  std::vector<MemoryBinding> memory_stores;
};

Resource parse_upload(const std::string& path);
/// Parses a skill or plugin, given as [NAME=]PATH. The default name is the folder's, or the zip's
/// without ".zip".
Resource parse_bundle(const std::string& text);
/// Returns [NAME=]PATH with a relative PATH resolved against the absolute path `directory`.
std::string resolve_bundle(const std::string& text, const std::string& directory);
/// Parses NAME[:ro|:rw].
MemoryBinding parse_binding(const std::string& text);

/// Checks the name of a skill, plugin, memory store or snapshot, which becomes the name of a file.
void check_name(std::string_view name);

}  // namespace hutch::workspace
