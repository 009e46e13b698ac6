#pragma once

#include <string>

#include "images/store.hpp"
#include "runtime/cli/command_line.hpp"

namespace hutch::cli {

int build(CommandLine& line);
int commit(CommandLine& line);

// In image_catalog.cpp.
int list_images(CommandLine& line);
int tag(CommandLine& line);
int remove_images(CommandLine& line);
int prune(CommandLine& line);

// In image_archives.cpp.
int load(CommandLine& line);
int import_rootfs(CommandLine& line);
int save(CommandLine& line);

// In image_registry.cpp.
int pull(CommandLine& line);
int login(CommandLine& line);
int logout(CommandLine& line);

/// Call it once the line is parsed.
images::Store open_images(const CommandLine& line);

/// A canonical name as users write it.
std::string familiar_name(const std::string& name);

}  // namespace hutch::cli
