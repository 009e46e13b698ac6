#include "runtime/supervisor/egress.hpp"

#include "base/io.hpp"
#include "base/privilege.hpp"
#include "base/units.hpp"
#include "netns/event_codec.hpp"
#include "runtime/cgroup/helpers.hpp"
#include "runtime/sandbox/plan/network.hpp"
#include "runtime/sandbox/plan/trust_bundle.hpp"

namespace hutch::sandbox {
namespace {

using Kind = netns::Uplink::Kind;

Kind choose_kind(const Settings& settings) {
  const EgressSettings& egress = settings.egress;
  if (!is_host_root() || settings.network_mode() != NetworkMode::unrestricted ||
      egress.gateway_only) {
    return Kind::gateway;
  }
  // With NAT, traffic would bypass the proxy, and requests to a bare address would get no secret.
  return egress.policy.proxy || !egress.policy.vaults.empty() ? Kind::gateway_and_veth : Kind::nat;
}

}  // namespace

bool would_gateway_escape_limits(const Record& record) {
  const spec::Limits& limits = record.settings.limits;
  return (limits.memory || limits.cpu_quota) && !record.cgroups.unified.empty() &&
         !cgroup::has_room_for_helpers(record.cgroups);
}

Egress::Egress(EventLoop& loop, container::Reaper& reaper, const Store& store,
               const Directory& directory, const Record& record, const protocol::Start& start,
               Fd gateway_program, const Memberships& memberships)
    : loop_(loop),
      reaper_(reaper),
      memberships_(memberships),
      vaults_(store.directory(), directory.fd()),
      log_(directory.fd(), network_log_name),
      kind_(choose_kind(record.settings)),
      gateway_program_(std::move(gateway_program)),
      gateway_options_{.program = gateway_program_,
                       .environment = start.gateway_environment,
                       .policy = policy_of(record),
                       .vaults = vaults_,
                       .cgroups = record.cgroups,
                       .log = [this](const NetworkEvent& event) { log(event); },
                       .find_members =
                           [this](const netns::protocol::FindMembers& question) {
                             return memberships_.find(question);
                           },
                       .on_loss = [this] { refuse_connections(); }} {
  if (!has_trust_bundle(record.settings)) {
    return;
  }
  const netns::Policy& policy = gateway_options_.policy;
  std::string authorities = policy.proxy ? policy.proxy->authorities : "";
  if (!policy.vaults.empty()) {
    gateway_.emplace(loop_, reaper_, gateway_options_);
    authorities += gateway_->make_authority();
  }
  write_trust_bundle(directory, record, start.location, authorities);
}

void Egress::connect(const netns::Namespace& sandbox, State& state) {
  uplink_.emplace(
      sandbox, kind_,
      memberships_.first_address() ? netns::member_uplink_interface : netns::guest_interface);
  follow_memberships(sandbox);
  state.link = uplink_->link();
  state.route = uplink_->has_nat() ? "nat" : "gateway";
  state.why_no_nat = uplink_->why_no_nat();
  log_watch_ = loop_.when_readable(uplink_->log().fd(), [this] { log_packet(); });
  sockets_ = uplink_->take_gateway_sockets();
  if (gateway_) {
    return gateway_->serve(std::exchange(sockets_, {}));
  }
  for (const Fd& socket : sockets_) {
    socket_watches_.push_back(loop_.when_readable(socket, [this] { hand_over_sockets(); }));
  }
}

void Egress::enforce(const netns::Policy& policy) {
  if (uplink_) {
    uplink_->allow_nat(policy.unrestricted);
  }
  gateway_options_.policy = policy;
  if (gateway_) {
    gateway_->enforce(policy);
  }
}

void Egress::follow_memberships(const netns::Namespace& sandbox) {
  uplink_.value().prefer_source(sandbox, memberships_.first_address());
}

void Egress::close(bool was_killed) {
  constexpr int most_last_packets = 1024;
  for (int count = 0; log_watch_ && count < most_last_packets &&
                      wait_for(uplink_->log().fd(), POLLIN, std::chrono::milliseconds(0));
       ++count) {
    log_packet();
  }
  log_watch_.reset();
  // A sandbox that has not started its gateway has no connection, and so nothing to deliver.
  socket_watches_.clear();
  if (gateway_) {
    was_killed ? gateway_->kill() : gateway_->shut_down();
  }
}

void Egress::hand_over_sockets() {
  socket_watches_.clear();
  std::vector<Fd> sockets = std::exchange(sockets_, {});
  try {
    gateway_.emplace(loop_, reaper_, gateway_options_);
    gateway_->serve(std::move(sockets));
  } catch (const Error& error) {
    gateway_.reset();
    refuse_connections();
    log({.error = with_context("the gateway did not start", error).message()});
  }
}

void Egress::refuse_connections() const {
  if (uplink_) {
    uplink_->refuse_connections();
  }
}

void Egress::log(NetworkEvent event) {
  event.time = format_time(now_in_nanoseconds());
  log_.append(Stream::out, netns::encode_event(event));
}

void Egress::log_packet() {
  try {
    if (const auto event = uplink_->log().try_read()) {
      log(*event);
    }
  } catch (const Error& error) {
    log_watch_.reset();
    log({.error = error.message()});
  }
}

}  // namespace hutch::sandbox
