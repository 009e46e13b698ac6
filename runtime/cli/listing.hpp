#pragma once

#include <string>
#include <vector>

#include "base/json.hpp"
#include "hutch/hutch.hpp"
#include "runtime/cli/command_line.hpp"
#include "runtime/cli/output.hpp"

// What --json prints is a public format. Add keys freely, and never rename one.
namespace hutch::cli {

Json describe(const Artifact& artifact);
Json describe(const FileChange& change);
Json describe(const FileEvent& event);
Json describe(const FileInfo& file);
Json describe(const ImageInfo& image);
Json describe(const JobInfo& job);
Json describe(const Kernel& kernel);
Json describe(const MemoryRevision& revision);
Json describe(const MemoryStoreInfo& store);
Json describe(const NetworkEvent& event);
Json describe(const PublishedPort& port);
Json describe(const SandboxStats& stats);
Json describe(const SecretInfo& secret);
Json describe(const SkillInfo& skill);
Json describe(const SnapshotInfo& snapshot);
Json describe(const WorkspaceInfo& workspace);

template <class T>
Json describe(const std::vector<T>& items) {
  Json array = Json::array();
  for (const T& item : items) {
    array.push_back(describe(item));
  }
  return array;
}

inline constexpr int on_one_line = -1;

/// Only ASCII comes out, so that no text from an image or a sandbox can act on a terminal.
std::string to_ascii_json(const Json& value, int indent = 2);
void print_json(const Json& value, int indent = 2);

/// The flag --json, and the choice that it makes.
class Listing {
 public:
  explicit Listing(CommandLine& line) { line.flag("--json", json_, "Print JSON"); }

  template <class T>
  void show(const std::vector<T>& items, Row headings, const auto& to_row) const {
    if (json_) {
      return print_json(describe(items));
    }
    std::vector<Row> rows = {std::move(headings)};
    for (const T& item : items) {
      rows.push_back(to_row(item));
    }
    print_table(std::move(rows));
  }
  void show_files(const std::vector<FileInfo>& files) const;

 private:
  bool json_ = false;
};

/// An RFC 3339 time without its fraction of a second.
std::string brief_time(const std::string& time);
/// "A /path", safe for a terminal.
std::string format_change(const FileChange& change);
/// "127.0.0.1:8080" or "[::1]:8080"
std::string format_endpoint(const std::string& host, int port);
const char* protocol_of(const PublishedPort& port);

}  // namespace hutch::cli
