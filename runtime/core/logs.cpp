#include "hutch/logs.hpp"

#include <mutex>

#include "base/result.hpp"
#include "netns/event_codec.hpp"
#include "runtime/core/impl.hpp"
#include "runtime/sandbox/client/log_follower.hpp"
#include "runtime/sandbox/plan/network.hpp"

namespace hutch {
namespace {

void read_log(const sandbox::Handle& handle, const char* name, const LogOptions& options,
              const std::function<void(const std::string&)>& on_piece) {
  sandbox::LogFollower log(handle, name, options);
  for (LogChunk chunk = log.next(); !chunk.data.empty(); chunk = log.next()) {
    on_piece(chunk.data);
  }
}

void read_net_log(const sandbox::Handle& handle, bool follow,
                  const std::function<void(const NetworkEvent&)>& on_event) {
  read_log(handle, sandbox::network_log_name, {.follow = follow}, [&](const std::string& line) {
    if (const auto event = netns::decode_event(line)) {
      on_event(*event);
    }
  });
}

}  // namespace

struct LogReader::Impl {
  Impl(const sandbox::Handle& handle, const LogOptions& options)
      : log(handle, sandbox::output_log_name, options) {}

  std::mutex mutex;
  sandbox::LogFollower log;
};

Result<LogChunk> LogReader::read() const {
  return guarded([&] {
    const std::lock_guard lock(impl_->mutex);
    return impl_->log.next();
  });
}

Result<LogReader> Sandbox::open_logs(const LogOptions& options) const {
  return guarded(
      [&] { return LogReader(std::make_shared<LogReader::Impl>(impl_->handle, options)); });
}

Result<std::string> Sandbox::logs(const LogOptions& options) const {
  return guarded([&] {
    // A sandbox could write until the caller's memory is full.
    if (options.follow) {
      fail(ErrorCode::invalid_argument, "a log that is followed has no size; use open_logs");
    }
    std::string all;
    read_log(impl_->handle, sandbox::output_log_name, options,
             [&](const std::string& piece) { all += piece; });
    return all;
  });
}

Result<std::vector<NetworkEvent>> Sandbox::net_log() const {
  return guarded([&] {
    std::vector<NetworkEvent> events;
    read_net_log(impl_->handle, false, [&](const NetworkEvent& event) { events.push_back(event); });
    return events;
  });
}

Result<void> Sandbox::follow_net_log(
    const std::function<void(const NetworkEvent&)>& on_event) const {
  return guarded([&] { read_net_log(impl_->handle, true, on_event); });
}

}  // namespace hutch
