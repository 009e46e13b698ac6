#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/cli/command_line.hpp"

namespace hutch::cli {

int completion(CommandLine& line);

struct Candidate {
  std::string word;
  std::string description;
};

/// What the last of `words`, which follow "hutch", could become. None means a file's name.
std::vector<Candidate> complete(std::span<const std::string> words);

}  // namespace hutch::cli
