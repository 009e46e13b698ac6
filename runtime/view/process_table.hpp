#pragma once

#include <span>
#include <string>
#include <vector>

#include "hutch/sandbox.hpp"

// A sandbox's processes as ps(1) would show them.
namespace hutch::view {

/// Those that `-o` takes.
std::vector<std::string> process_column_names();
/// The headings, and then a row for each process. `options` are -ef, aux or -o COLUMN,...
std::vector<std::vector<std::string>> process_table(const Sandbox& sandbox,
                                                    std::span<const std::string> options);

}  // namespace hutch::view
