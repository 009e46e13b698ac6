#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "hutch/process.hpp"

namespace hutch {

struct RunOptions {
  static constexpr std::size_t default_output_limit = 1 << 20;

  /// These three are as in `ExecOptions`.
  std::map<std::string, std::string> env{};
  std::string cwd{};
  std::string user{};
  /// The command reads this, and then the end of its input.
  std::string input{};
  /// After this long the command is killed, with every process that it started.
  std::optional<std::chrono::milliseconds> timeout{};
  /// Sends stderr to stdout, in the order written.
  bool merge_output = false;
  /// A longer stream keeps its start and its end, with a line between that says what is missing.
  std::size_t output_limit = default_output_limit;
  /// Joins the arguments with spaces, and gives them to bash, or to sh if there is no bash.
  bool shell = false;
};

struct RunResult {
  ExitStatus status;
  std::string out;
  std::string err;
  /// The bytes that `output_limit` left out of each.
  std::uint64_t out_omitted = 0;
  std::uint64_t err_omitted = 0;
};

}  // namespace hutch
