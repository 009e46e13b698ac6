#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/agent/json.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/verb.hpp"

namespace hutch::cli {

// In branching.cpp.
int fork(CommandLine& line);
int diff(CommandLine& line);
std::span<const Verb> snapshot_verbs();

// In workspace.cpp.
int upload(CommandLine& line);
std::span<const Verb> workspace_verbs();

std::span<const Verb> artifact_verbs();
std::span<const Verb> memory_store_verbs();

/// The flag --json, and the choice that it makes.
class Listing {
 public:
  explicit Listing(CommandLine& line) { line.flag("--json", json_, "Print JSON"); }

  template <class T>
  void show(const std::vector<T>& items, Row headings, const auto& to_row) const {
    if (json_) {
      return print_line(agent::report_as_json(items));
    }
    std::vector<Row> rows = {std::move(headings)};
    for (const T& item : items) {
      rows.push_back(to_row(item));
    }
    print_table(rows);
  }

 private:
  bool json_ = false;
};

/// An RFC 3339 time without its fraction of a second.
std::string brief_time(const std::string& time);
/// "A /path", safe for a terminal.
std::string describe(const FileChange& change);

}  // namespace hutch::cli
