#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/channel.hpp"
#include "base/spawn.hpp"
#include "images/digest.hpp"
#include "images/jobs.hpp"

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
  explicit BuildWorker(Setup setup) : setup_(std::move(setup)) {}
  BuildWorker(const BuildWorker&) = delete;
  BuildWorker& operator=(const BuildWorker&) = delete;
  ~BuildWorker();

  /// Obeys the thread's interrupt check.
  template <class Answer, class Request>
  Answer ask(const Request& request, std::span<const BorrowedFd> fds = {}) {
    channel().send(request, fds);
    return receive().template as<Answer>();
  }

  /// Returns the warnings that have come since the last call.
  [[nodiscard]] std::vector<std::string> take_warnings();

 private:
  const Channel& channel();
  Message receive();
  void stop();

  Setup setup_;
  std::optional<Channel> channel_;
  std::optional<Child> process_;
  std::vector<std::string> warnings_;
};

}  // namespace hutch::images
