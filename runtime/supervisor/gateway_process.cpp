#include "runtime/supervisor/gateway_process.hpp"

#include <sys/wait.h>

#include <algorithm>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/io.hpp"
#include "runtime/cgroup/helpers.hpp"
#include "runtime/cgroup/usage.hpp"
#include "runtime/container/oom_order.hpp"

namespace hutch::sandbox {
namespace {

namespace wire = netns::protocol;

/// The gateway answers at once unless it is suspended or stuck. This allows for a busy host.
constexpr std::chrono::seconds gateway_timeout{30};

}  // namespace

GatewayProcess::GatewayProcess(EventLoop& loop, container::Reaper& reaper, Options options)
    : loop_(loop), reaper_(reaper), options_(std::move(options)) {
  auto [control, their_control] = Channel::open_to("the gateway");
  auto [requests, their_requests] = Channel::open_to("the gateway");
  process_.emplace(spawn({.argv = {"hutch-gateway"},
                          .program = options_.program,
                          .fds = {{}, {}, {}, their_control, their_requests},
                          .environment = options_.environment}));
  their_control.reset();
  control_ = std::move(control);
  requests_ = std::move(requests);
  control_->send(wire::Enforce{options_.policy});
  await_answer().as<wire::Done>();
  HUTCH_DEBUG("the gateway has started, as pid {}", process_->pid());

  watch_ = loop.when_readable(requests_->fd(), [this] { handle_request(); });
  reaper_.on_exit(process_->pid(), [this](int status) {
    process_->release();
    process_.reset();
    stop_enforcing();
    report_loss(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
  });
}

void GatewayProcess::enforce(const netns::Policy& policy) {
  if (!is_running()) {
    return;
  }
  if (is_enforcing()) {
    next_policy_ = policy;
    return;
  }
  try {
    control_->send(wire::Enforce{policy});
    confirmation_ = loop_.when_readable(control_->fd(), [this] { receive_confirmation(); });
    deadline_ = loop_.after(gateway_timeout, [this] { give_up(); });
  } catch (const Error&) {
    give_up();
  }
}

void GatewayProcess::receive_confirmation() {
  const std::optional<netns::Policy> next = std::move(next_policy_);
  stop_enforcing();
  try {
    control_->expect<wire::Done>();
  } catch (const Error&) {
    return give_up();
  }
  if (next) {
    enforce(*next);
  }
}

void GatewayProcess::stop_enforcing() {
  confirmation_.reset();
  deadline_.reset();
  next_policy_.reset();
}

void GatewayProcess::give_up() {
  kill();
  report_loss();
}

std::string GatewayProcess::make_authority() {
  control_->send(wire::MakeAuthority{});
  return await_answer().as<wire::Authority>().certificate;
}

void GatewayProcess::serve(std::vector<Fd> sockets) {
  if (cgroup::has_room_for_helpers(options_.cgroups)) {
    const pid_t pid = process_.value().pid();
    container::set_oom_rank(pid, container::OomRank::init);
    oom_kills_before_ = count_oom_kills();
    is_in_cgroups_ = true;
    cgroup::add_helper(options_.cgroups, pid);
    if (const Fd limit = cgroup::try_open_memory_limit(options_.cgroups)) {
      control_->send(wire::MemoryLimit{}, {limit});
    }
  }
  control_->send(wire::Serve{}, std::vector<BorrowedFd>(sockets.begin(), sockets.end()));
}

void GatewayProcess::shut_down() {
  // It would deliver under a policy that no longer holds.
  if (is_enforcing()) {
    kill();
  }
  control_.reset();
  try {
    if (process_ && is_in_cgroups_) {
      cgroup::release_helper(options_.cgroups, process_->pid());
    }
  } catch (const Error&) {
    kill();
  }
}

void GatewayProcess::kill() {
  stop_enforcing();
  if (process_) {
    reaper_.forget(process_->pid());
    process_.reset();
  }
}

Message GatewayProcess::await_answer() {
  if (!wait_for(control_->fd(), POLLIN, gateway_timeout)) {
    fail(ErrorCode::timed_out, "the gateway does not answer");
  }
  return control_->receive();
}

void GatewayProcess::handle_request() {
  try {
    const Message request = requests_->receive();
    std::vector<BorrowedFd> attached;
    Fd vault;
    try {
      if (request.is<wire::FindMembers>()) {
        return requests_->send(options_.find_members(request.as<wire::FindMembers>()));
      }
      if (request.is<wire::Report>()) {
        options_.log(request.as<wire::Report>().event);
      } else if (const std::string name = request.as<wire::OpenVault>().vault;
                 std::ranges::count(vaults_named_in(options_.policy), name) > 0) {
        vault = options_.vaults.try_open(name);
      }
    } catch (const std::exception&) {
      return requests_->send_error(current_error());
    }
    if (vault) {
      attached.emplace_back(vault);
    }
    requests_->send(wire::Done{}, attached);
  } catch (const Error&) {
    watch_.reset();
  }
}

std::int64_t GatewayProcess::count_oom_kills() const {
  return cgroup::count_oom_kills(cgroup::including_helpers(options_.cgroups));
}

void GatewayProcess::report_loss(bool was_killed) {
  if (!control_) {
    return;
  }
  options_.on_loss();
  const bool lacked_memory = was_killed && is_in_cgroups_ && count_oom_kills() > oom_kills_before_;
  options_.log({.error = fmt::format("the gateway has ended{}, so what it carried is closed until "
                                     "the sandbox is started again",
                                     lacked_memory ? " after the sandbox ran out of memory" : "")});
}

}  // namespace hutch::sandbox
