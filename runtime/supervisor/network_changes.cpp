#include "runtime/sandbox/plan/membership.hpp"
#include "runtime/sandbox/plan/network.hpp"
#include "runtime/sandbox/plan/network_files.hpp"
#include "runtime/supervisor/supervisor.hpp"

// Changes what a running sandbox can reach: its mode, its policy and its shared networks.
namespace hutch::sandbox {

void Supervisor::change_and_await_gateway(Connection& connection,
                                          const std::function<void()>& change) {
  try {
    change();
  } catch (const Error& error) {
    connection.network_failure = error;
  }
  connection.awaits_gateway = true;
}

void Supervisor::answer_network_changes() {
  if (egress_ && egress_->is_enforcing()) {
    return;
  }
  for (Connection& connection : connections_) {
    if (std::exchange(connection.awaits_gateway, false)) {
      // An error ends the connection.
      const std::optional<Error>& failure = connection.network_failure;
      failure ? connection.send_error(*failure) : connection.send(protocol::Done{});
    }
  }
}

void Supervisor::change_membership(Message& request) {
  const auto wanted = request.as<protocol::ChangeMembership>();
  Record updated = with_membership(record_, wanted.change);
  adopt_gateway_program(request, wanted.gateway_environment);
  check_gateway_can_follow(updated);
  memberships_.adopt_helper(request);
  // Between two runs, the next one joins the networks.
  if (!container_) {
    directory_.write_record(updated);
    record_ = std::move(updated);
    return;
  }
  try {
    // A disconnection must not depend on a file that the sandbox can write to.
    if (wanted.change.connects) {
      update_resolver_config(directory_, record_, updated);
    }
    follow_networks(updated);
    directory_.write_state(state_);
    // The record comes last, since a full disk would not take the old one back.
    directory_.write_record(updated);
  } catch (const Error&) {
    follow_networks(record_);
    update_resolver_config(directory_, updated, record_);
    throw;
  }
  record_ = std::move(updated);
}

void Supervisor::change_network(Message& request) {
  const auto wanted = request.as<protocol::ChangeNetwork>();
  adopt_gateway_program(request, wanted.gateway_environment);
  // These only say which indexes an image may name, so they can stay if the change is refused.
  record_.host_mirrors = wanted.host_mirrors.value_or(record_.host_mirrors);
  update(wanted.change);
}

void Supervisor::adopt_gateway_program(Message& request,
                                       const std::vector<std::string>& environment) {
  if (Fd program = request.take_fd(); !gateway_program_) {
    gateway_program_ = std::move(program);
    start_.gateway_environment = environment;
  }
}

void Supervisor::commit_network(const Record& updated, const NetworkChange& change) {
  if (container_ && !has_uplink(record_.settings) && has_uplink(updated.settings)) {
    update_resolver_config(directory_, record_, updated);
  }
  try {
    follow_networks(updated);
    directory_.write_state(state_);
    directory_.write_record(updated);
  } catch (const Error& error) {
    if (!change.mode) {
      follow_networks(record_);
      throw;
    }
    // A sandbox must not keep its network by filling the disk.
    close_network();
    throw with_advice(error, "its network is closed for now; change the mode again");
  }
}

void Supervisor::close_network() {
  record_ = record_.with({.network = NetworkChange{.mode = "none"}});
  try {
    follow_networks(record_);
  } catch (const Error&) {
    stop({.signal = SIGKILL, .by_host = true});
  }
  try {
    directory_.write_record(record_);
    directory_.write_state(state_);
  } catch (const Error&) {
    // The client hears of the first failure. This supervisor's later runs stay closed all the same.
  }
}

void Supervisor::check_gateway_can_follow(const Record& updated) const {
  // A gateway outlasts the last disconnection, until the run ends.
  if ((egress_ || has_uplink(updated.settings)) && would_gateway_escape_limits(updated)) {
    fail(ErrorCode::conflict,
         "the sandbox {} was started with neither a network nor a limit on memory or CPU, so its "
         "limits could not cover the gateway; stop it first",
         quote(record_.name));
  }
}

void Supervisor::follow_networks(const Record& record) {
  // Between two runs, the next one sets its network up from the record.
  if (!container_ || (!network_ && !has_uplink(record.settings))) {
    return;
  }
  if (!network_) {
    network_ = netns::Namespace::of_process(container_->pid());
  }
  memberships_.follow(record, *network_);
  state_.addresses = memberships_.addresses();
  if (!egress_ && has_uplink(record.settings)) {
    create_egress(record);
  }
  if (egress_) {
    egress_->follow(record, *network_, state_);
  }
}

}  // namespace hutch::sandbox
