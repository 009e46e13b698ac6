#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "runtime/sandbox/state/store.hpp"
#include "runtime/workspace/memory_store.hpp"

namespace hutch::sandbox {

/// A client's part in memory_protocol.hpp. It asks the supervisor that watches the store, and if
/// there is none, makes that of the sandbox `own_id` watch it. Any failure only costs a scan.
class SupervisedMemoryWatch final : public workspace::MemoryWatch {
 public:
  SupervisedMemoryWatch(const Store& store, const workspace::MemoryStore& memory, std::string name,
                        std::string own_id)
      : store_(store), memory_(memory), name_(std::move(name)), own_id_(std::move(own_id)) {}

  Check check() override;
  void confirm_scan() override;

 private:
  [[nodiscard]] std::optional<Channel> try_connect_to_watcher() const;

  const Store& store_;
  const workspace::MemoryStore& memory_;
  std::string name_;
  std::string own_id_;
  std::optional<Channel> watcher_;
  std::uint64_t round_ = 0;
};

}  // namespace hutch::sandbox
