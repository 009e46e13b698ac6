#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "netns/ip.hpp"

namespace hutch::netns {

/// Gives each name a synthetic address, so that a connection's destination tells which name it is
/// for. When all are taken, the oldest is reused. It is thread-safe.
class NameTable {
 public:
  Ip address_for(const std::string& name);
  std::optional<std::string> name_at(const Ip& address);

 private:
  std::mutex mutex_;
  std::map<std::string, std::uint32_t> slots_;
  std::vector<std::string> names_;
  std::uint32_t next_ = 0;
};

}  // namespace hutch::netns
