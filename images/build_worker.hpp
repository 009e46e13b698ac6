#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/channel.hpp"
#include "base/spawn.hpp"
#include "images/digest.hpp"
#include "images/jobs/jobs.hpp"

namespace hutch::images {

/// A stack of layers by their diff ids, lowest first. That of `scratch` is empty.
using Layers = std::vector<Digest>;

/// The answer to a request that makes a layer.
struct LayerAdded {
  static constexpr std::string_view name = "layer-added";
  Digest diff_id;
};

/// An image worker that serves a build's requests, one at a time, within one transaction. Until
/// that is published, only this worker knows the layers that it has made. It starts with the first
/// request, and a request that fails leaves it usable.
class BuildWorker {
 public:
  /// No file in a new layer is newer than `epoch`, which is in seconds.
  explicit BuildWorker(Setup setup, std::optional<std::int64_t> epoch = std::nullopt)
      : setup_(std::move(setup)), epoch_(epoch) {}
  BuildWorker(const BuildWorker&) = delete;
  BuildWorker& operator=(const BuildWorker&) = delete;
  ~BuildWorker();

  /// Obeys the thread's interrupt check. An interrupt ends the worker, with what it has not
  /// published, and every later request fails.
  template <class Answer, class Request>
  Answer ask(const Request& request, std::span<const BorrowedFd> fds = {}) {
    channel().send(request, fds);
    return receive().template as<Answer>();
  }

 private:
  struct Running {
    /// The worker undoes its job as soon as this becomes readable, so requests need another.
    Channel job;
    Channel requests;
    Child process;
  };

  const Channel& channel();
  Message receive();
  void stop() const;

  Setup setup_;
  std::optional<std::int64_t> epoch_;
  std::optional<Running> running_;
};

}  // namespace hutch::images
