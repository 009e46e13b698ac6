#pragma once

#include <functional>
#include <optional>

#include "base/channel.hpp"
#include "base/spawn.hpp"
#include "netns/gateway/protocol.hpp"
#include "netns/vaults.hpp"
#include "runtime/container/reaper.hpp"

namespace hutch::sandbox {

/// A sandbox's hutch-gateway. It is killed with this object.
class GatewayProcess {
 public:
  struct Options {
    BorrowedFd program;
    std::vector<std::string> environment;
    netns::Policy policy;
    const netns::Vaults& vaults;
    std::function<void(const NetworkEvent&)> log;
  };

  GatewayProcess(EventLoop& loop, container::Reaper& reaper, Options options);
  GatewayProcess(const GatewayProcess&) = delete;
  GatewayProcess& operator=(const GatewayProcess&) = delete;
  ~GatewayProcess() { kill(); }

  [[nodiscard]] bool is_running() const { return process_.has_value(); }

  /// A gateway that does not confirm it is killed, which closes the network.
  void enforce(const netns::Policy& policy);
  /// Returns its certificate.
  std::string make_authority();
  /// It gets the only copies, so that they close when it dies.
  void serve(std::vector<Fd> sockets);

  /// Lets it deliver what the sandbox has sent, and then exit.
  void dismiss() { orders_.reset(); }
  void kill();

 private:
  Message await_answer();
  void answer_question();
  void report_loss();

  container::Reaper& reaper_;
  Options options_;
  std::optional<Child> process_;
  std::optional<Channel> orders_;
  std::optional<Channel> questions_;
  EventLoop::Watch watch_;
};

}  // namespace hutch::sandbox
