#pragma once

#include <string>
#include <vector>

#include "images/store.hpp"
#include "runtime/sandbox/client/handle.hpp"
#include "runtime/sandbox/state/store.hpp"

namespace hutch::sandbox {

struct CommitOptions {
  /// For the new image. May be empty.
  std::string name;
  std::string author;
  std::string comment;
  bool pause = true;
  /// Instructions such as "ENV NAME=VALUE".
  std::vector<std::string> changes;
};

/// Makes an image of a sandbox's files and settings, whether or not it is running.
images::NamedImage commit(const Store& store, const Handle& sandbox, const CommitOptions& options,
                          images::Verbosity verbosity);

}  // namespace hutch::sandbox
