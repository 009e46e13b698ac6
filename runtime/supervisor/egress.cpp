#include "runtime/supervisor/egress.hpp"

#include "base/files.hpp"
#include "base/io.hpp"
#include "base/privilege.hpp"
#include "base/timestamp.hpp"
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
  return cgroup::limits_helpers(record.settings.limits) && !record.cgroups.unified.empty() &&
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

void Egress::follow(const Record& record, const netns::Namespace& sandbox, State& state) {
  netns::Policy& policy = gateway_options_.policy;
  if (netns::Policy wanted = policy_of(record); wanted != policy) {
    policy = std::move(wanted);
    if (gateway_) {
      gateway_->enforce(policy);
    }
  }
  if (!uplink_ && has_uplink(record.settings)) {
    connect(record.settings, sandbox, state);
  }
  if (!uplink_) {
    return;
  }
  uplink_->allow_nat(sandbox, policy.unrestricted, state.ports);
  uplink_->prefer_source(sandbox, memberships_.first_address());
  state.route = uplink_->uses_nat() ? "nat" : "gateway";
  watch_logs();
}

void Egress::connect(const Settings& settings, const netns::Namespace& sandbox, State& state) {
  uplink_.emplace(
      sandbox, choose_kind(settings),
      memberships_.first_address() ? netns::member_uplink_interface : netns::guest_interface);
  state.link = uplink_->link();
  state.why_no_nat = uplink_->why_no_nat();
  sockets_ = uplink_->take_gateway_sockets();
  for (const Fd& socket : sockets_) {
    state.gateway_sockets.push_back(status_of(socket).st_ino);
  }
  if (!gateway_) {
    for (const Fd& socket : sockets_) {
      socket_watches_.push_back(loop_.when_readable(socket, [this] { hand_over_sockets(); }));
    }
  } else if (gateway_->is_running()) {
    gateway_->serve(std::exchange(sockets_, {}));
  } else {
    // It was started for its authority, and has been lost since.
    sockets_.clear();
    refuse_connections();
  }
}

void Egress::watch_logs() {
  for (const netns::PacketLog* source : uplink_->logs()) {
    if (!log_watches_.contains(source)) {
      log_watches_[source] =
          loop_.when_readable(source->fd(), [this, source] { log_packet(*source); });
    }
  }
}

void Egress::close(bool was_killed) {
  constexpr int most_last_packets = 1024;
  for (const auto& [source, watch] : log_watches_) {
    for (int count = 0; watch && count < most_last_packets &&
                        wait_for(source->fd(), POLLIN, std::chrono::milliseconds(0));
         ++count) {
      log_packet(*source);
    }
  }
  log_watches_.clear();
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

void Egress::refuse_connections() {
  if (uplink_) {
    uplink_->refuse_connections();
  }
}

void Egress::log(NetworkEvent event) {
  event.time = format_time(now_in_nanoseconds());
  log_.append(Stream::out, netns::encode_event(event));
}

void Egress::log_packet(const netns::PacketLog& source) {
  try {
    if (const auto event = source.try_read()) {
      log(*event);
    }
  } catch (const Error& error) {
    log_watches_[&source].reset();
    log({.error = error.message()});
  }
}

}  // namespace hutch::sandbox
