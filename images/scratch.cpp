#include "images/scratch.hpp"

#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/remove_tree.hpp"
#include "base/text.hpp"

namespace hutch::images {
namespace {

void remove_abandoned_in(BorrowedFd parent) {
  std::vector<std::pair<std::string, FileLock>> abandoned;
  {
    const FileLock nobody_creating = FileLock::acquire(parent, FileLock::Mode::exclusive);
    for (const std::string& name : list_directory(parent)) {
      const Fd directory = try_open_file(parent, name, O_RDONLY | O_DIRECTORY);
      if (!directory) {
        continue;
      }
      if (auto lock = FileLock::try_acquire(directory, FileLock::Mode::exclusive)) {
        abandoned.emplace_back(name, std::move(*lock));
      }
    }
  }
  for (const auto& [name, lock] : abandoned) {
    remove_tree(parent, name);
  }
}

}  // namespace

Scratch::Scratch(const Catalog& catalog) : Scratch(catalog.open_area(area::scratch)) {}

Scratch::Scratch(Fd parent) : parent_(std::move(parent)), name_(random_hex(16)) {
  remove_abandoned_in(parent_);
  // Until it is locked, the new directory would look abandoned.
  const FileLock creating = FileLock::acquire(parent_, FileLock::Mode::shared);
  in_use_.emplace(
      FileLock::acquire(ensure_directory(parent_, name_, 0700), FileLock::Mode::exclusive));
}

Scratch::~Scratch() {
  try {
    remove_tree(parent_, name_);
  } catch (const std::exception&) {
    // It counts as abandoned now, so the next attempt reports the cause.
  }
}

void remove_abandoned_scratch(const Catalog& catalog) {
  remove_abandoned_in(catalog.open_area(area::scratch));
}

}  // namespace hutch::images
