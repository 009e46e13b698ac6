#pragma once

#include <functional>
#include <optional>

#include "base/channel.hpp"
#include "base/spawn.hpp"
#include "netns/gateway/protocol.hpp"
#include "netns/vaults.hpp"
#include "runtime/cgroup/paths.hpp"
#include "runtime/container/children.hpp"

namespace hutch::sandbox {

/// A sandbox's hutch-gateway. It is killed with this object.
class GatewayProcess {
 public:
  struct Options {
    BorrowedFd program;
    std::vector<std::string> environment;
    netns::Policy policy;
    const netns::Vaults& vaults;
    /// The sandbox's cgroups.
    cgroup::Paths cgroups;
    std::function<void(const NetworkEvent&)> log;
    std::function<netns::protocol::Members(const netns::protocol::FindMembers&)> find_members;
    /// Called if the gateway ends unexpectedly.
    std::function<void()> on_loss;
  };

  GatewayProcess(EventLoop& loop, container::Reaper& reaper, Options options);
  GatewayProcess(const GatewayProcess&) = delete;
  GatewayProcess& operator=(const GatewayProcess&) = delete;
  ~GatewayProcess() { kill(); }

  [[nodiscard]] bool is_running() const { return process_.has_value(); }

  /// Does not wait. A gateway that does not confirm the policy in time is killed, which closes the
  /// network.
  void enforce(const netns::Policy& policy);
  /// Whether the gateway has yet to confirm the last policy.
  [[nodiscard]] bool is_enforcing() const { return static_cast<bool>(confirmation_); }
  /// Makes the gateway create a certificate authority, and returns its certificate.
  std::string make_authority();
  /// The gateway gets the only copies of the sockets, so that they close when it dies. It also
  /// joins the sandbox's cgroups, which must exist.
  void serve(std::vector<Fd> sockets);

  /// Lets the gateway leave the sandbox's cgroups, deliver what the sandbox has sent, and exit.
  void shut_down();
  void kill();

 private:
  Message await_answer();
  void receive_confirmation();
  void stop_enforcing();
  void give_up();
  void handle_request();
  [[nodiscard]] std::int64_t count_oom_kills() const;
  void report_loss(bool was_killed = false);

  EventLoop& loop_;
  container::Reaper& reaper_;
  Options options_;
  std::optional<Child> process_;
  std::optional<Channel> control_;
  std::optional<Channel> requests_;
  EventLoop::Watch watch_;
  EventLoop::Watch confirmation_;
  EventLoop::Watch deadline_;
  /// Only one policy is sent at a time, so that the channel never fills.
  std::optional<netns::Policy> next_policy_;
  bool is_in_cgroups_ = false;
  std::int64_t oom_kills_before_ = 0;
};

}  // namespace hutch::sandbox
