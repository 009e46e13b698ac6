#include "runtime/supervisor/memory_watches.hpp"

#include <sys/inotify.h>
#include <unistd.h>

#include <array>

#include "runtime/sandbox/state/memory_protocol.hpp"

namespace hutch::sandbox {
namespace {

/// A user has only 128 by default, and other programs fail without one. So this leaves some.
Fd try_get_inotify() {
  std::array<Fd, 32> spares;
  for (Fd& spare : spares) {
    spare = Fd(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    if (!spare) {
      return {};
    }
  }
  return std::move(spares.front());
}

/// Returns whether there were any. Each watch fires only once, so this soon ends.
bool discard_events(BorrowedFd inotify) {
  std::array<char, 16 << 10> events;
  bool has_any = false;
  while (::read(inotify.get(), events.data(), events.size()) > 0) {
    has_any = true;
  }
  return has_any;
}

}  // namespace

bool is_memory_request(const Message& request) {
  return request.is<protocol::CheckMemory>() || request.is<protocol::MemoryScanned>();
}

void MemoryWatches::serve(Connection& client, const Message& request) {
  if (request.is<protocol::MemoryScanned>()) {
    const auto scanned = request.as<protocol::MemoryScanned>();
    if (const auto found = watches_.find(scanned.store);
        found != watches_.end() && found->second.round == scanned.round) {
      found->second.is_scanned = true;
    }
    return;
  }
  const auto [entry, is_new] = watches_.try_emplace(request.as<protocol::CheckMemory>().store);
  Watch& watch = entry->second;
  if (is_new) {
    watch.inotify = try_get_inotify();
  }
  if (!watch.inotify) {
    return client.send(protocol::MemoryChecked{});
  }
  if (!discard_events(watch.inotify) && watch.is_scanned) {
    return client.send(protocol::MemoryChecked{.is_unchanged = true});
  }
  watch.is_scanned = false;
  client.send(protocol::MemoryChecked{.round = ++watch.round},
              std::array{BorrowedFd(watch.inotify)});
}

}  // namespace hutch::sandbox
