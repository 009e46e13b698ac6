#include "runtime/sandbox/plan/membership.hpp"
#include "runtime/sandbox/plan/network.hpp"
#include "runtime/sandbox/plan/network_files.hpp"
#include "runtime/supervisor/supervisor.hpp"

// Connects a running sandbox to a network, or disconnects it.
namespace hutch::sandbox {
namespace {

/// Throws if a sandbox that was started without a gateway cannot be given one now.
void check_late_gateway(const Record& record, bool has_egress) {
  const auto refuse = [&](std::string_view consequence) {
    fail(ErrorCode::conflict, "the sandbox {} was started without a network, so {}; stop it first",
         quote(record.name), consequence);
  };
  if (!has_egress && has_trust_bundle(record.settings)) {
    refuse("it does not trust the gateway with its vaults");
  }
  if (would_gateway_escape_limits(record)) {
    refuse("its limits could not cover the gateway");
  }
}

}  // namespace

void Supervisor::change_membership(Message& request) {
  const auto wanted = request.as<protocol::ChangeMembership>();
  Record updated = with_membership(record_, wanted.change);
  Fd gateway_program = request.take_fd();
  if (!has_uplink(record_.settings) && has_uplink(updated.settings)) {
    check_late_gateway(updated, egress_.has_value());
    gateway_program_ = std::move(gateway_program);
    start_.gateway_environment = wanted.gateway_environment;
  }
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

void Supervisor::check_gateway_can_follow(const Record& updated) const {
  // A gateway outlasts the last disconnection, until the run ends.
  const bool has_gateway = egress_ || has_uplink(record_.settings);
  if (!has_gateway && has_uplink(updated.settings)) {
    fail(ErrorCode::conflict, "the sandbox {} was started without a network; stop it first",
         quote(record_.name));
  }
  if (has_gateway) {
    check_late_gateway(updated, true);
  }
}

void Supervisor::follow_networks(const Record& record) {
  const netns::Namespace network = netns::Namespace::of_process(container_->pid());
  memberships_.follow(record, network);
  state_.addresses = memberships_.addresses();
  if (egress_) {
    egress_->enforce(policy_of(record));
    egress_->follow_memberships(network);
  } else if (has_uplink(record.settings)) {
    try {
      create_egress(record);
      egress_->connect(network, state_);
    } catch (const Error&) {
      egress_.reset();
      throw;
    }
  }
}

}  // namespace hutch::sandbox
