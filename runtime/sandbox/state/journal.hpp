#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"
#include "base/store_directory.hpp"
#include "hutch/events.hpp"

// The store's events, as lines of JSON in two files of bounded size. Any process appends to them,
// and none waits for another.
namespace hutch::sandbox {

struct Record;

/// When the journal has reached this size, it replaces the older one.
inline constexpr std::size_t journal_file_limit = 1 << 20;

/// Adds the time. If the disk is full the event is lost, since that must not fail the work itself.
void record_event(const StoreDirectory& store, const Event& event) noexcept;
/// Records an event of a sandbox, with its name, image and labels beside `details`.
void record_event(const StoreDirectory& store, const Record& sandbox, std::string_view action,
                  std::map<std::string, std::string> details = {}) noexcept;

/// Reads the journal across its rotations.
class JournalCursor {
 public:
  explicit JournalCursor(BorrowedFd store) : store_(store) {}

  /// Calls `sink` for each event that has been recorded since the last call.
  void read_new(const std::function<void(Event)>& sink);

 private:
  struct File {
    Fd fd;
    /// The start of a line whose end has not been read yet.
    std::string pending;
  };

  BorrowedFd store_;
  /// Oldest first. The older file stays open, since a slow writer may still append to it.
  std::vector<File> files_;
};

}  // namespace hutch::sandbox
