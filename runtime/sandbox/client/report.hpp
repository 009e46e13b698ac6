#pragma once

#include <span>
#include <string>

#include "runtime/cgroup/usage.hpp"
#include "runtime/sandbox/state/record.hpp"

// What Hutch tells programs about sandboxes. Unlike the store's files, this is a public format.
namespace hutch::sandbox {

struct Snapshot {
  Record record;
  State state;
};

struct Statistics {
  Record record;
  cgroup::Usage usage;
  /// 100 for each core.
  double cpu_percent = 0;
};

std::string_view name_of(Status status);

std::string report_as_json(std::span<const Snapshot> sandboxes);
std::string report_as_json(std::span<const netns::Port> ports);
/// On one line, so that a stream of them can be read line by line.
std::string report_as_json(std::span<const Statistics> sandboxes);

}  // namespace hutch::sandbox
