#pragma once

#include <mutex>

#include "base/channel.hpp"
#include "hutch/network.hpp"
#include "netns/policy/secret.hpp"

namespace hutch::netns {

/// The gateway's questions to its supervisor. Any thread may ask.
class SupervisorLine {
 public:
  explicit SupervisorLine(Channel channel) : channel_(std::move(channel)) {}

  /// Returns once it is in the log.
  void report(const NetworkEvent& event);
  /// As it is now. A vault that has been removed is empty.
  Secrets read_vault(const std::string& vault);

 private:
  std::mutex mutex_;
  Channel channel_;
};

}  // namespace hutch::netns
