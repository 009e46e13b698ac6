#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hutch::workspace {

/// Something of the host's, of which a session gets a read-only copy.
struct Resource {
  std::string name;
  /// Absolute.
  std::string source;
};

struct MemoryBinding {
  std::string name;
  bool writable = false;

  bool operator==(const MemoryBinding&) const = default;
};

/// What a session is asked to have.
struct Request {
  std::vector<Resource> uploads;
  std::vector<Resource> skills;
  std::vector<Resource> plugins;
  std::vector<MemoryBinding> memory_stores;
};

Resource parse_upload(const std::string& path);
/// A skill or plugin: [NAME=]PATH. The default name is the folder's, or the zip's without ".zip".
Resource parse_bundle(const std::string& text);
/// The same, with a relative PATH taken from `directory`, which is absolute.
std::string anchor_bundle(const std::string& text, const std::string& directory);
/// NAME[:ro|:rw]
MemoryBinding parse_binding(const std::string& text);

/// For the names of skills, plugins, memory stores and snapshots, which become names of files.
void check_name(std::string_view name);

}  // namespace hutch::workspace
