#include "runtime/supervisor/freezer.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "runtime/sandbox/state/protocol.hpp"

namespace hutch::sandbox {
namespace {

/// Only a process that is stuck in the kernel takes this long to stop.
constexpr std::chrono::seconds freeze_timeout{10};

}  // namespace

void Freezer::pause(Channel client) {
  paused_ = true;
  claims_.push_back({std::move(client), false, true, Claim::Stage::admitted});
}

void Freezer::unpause() {
  paused_ = false;
  // A pause that is still under way is over all the same.
  std::erase_if(claims_, [](const Claim& claim) {
    if (!claim.is_hold) {
      claim.client.send_error({ErrorCode::conflict, "the sandbox was unpaused meanwhile"});
    }
    return !claim.is_hold;
  });
  advance(true);
}

void Freezer::hold(Channel client, bool freeze) {
  const bool freezes = freeze && !cgroup_.paths().unified.empty();
  const auto claim =
      claims_.insert(claims_.end(), {std::move(client), true, freezes, Claim::Stage::queued});
  claim->hang_up = loop_.when_readable(claim->client.fd(), [this, claim] { claims_.erase(claim); });
}

void Freezer::thaw_for_stop() {
  is_stopping_ = true;
  give_up({ErrorCode::conflict, "the sandbox was stopped meanwhile; try again"});
}

void Freezer::advance(bool is_copying_in) {
  bool wants_freeze = paused_;
  for (Claim& claim : claims_) {
    if (claim.stage == Claim::Stage::queued && !is_copying_in && !is_stopping_) {
      claim.stage = Claim::Stage::admitted;
    }
    wants_freeze = wants_freeze || (claim.freezes && claim.stage != Claim::Stage::queued);
  }
  try {
    set_frozen(wants_freeze);
    if (events_ && cgroup_.frozen()) {
      events_.reset();
      deadline_.reset();
    }
  } catch (const Error& error) {
    give_up(error);
  }
  answer_admitted(frozen_ && !events_);
}

bool Freezer::is_held() const {
  return std::ranges::any_of(claims_, [this](const Claim& claim) {
    return claim.is_hold && (claim.stage != Claim::Stage::queued || !is_stopping_);
  });
}

void Freezer::set_frozen(bool frozen) {
  if (frozen == frozen_) {
    return;
  }
  frozen ? cgroup_.request_freeze() : cgroup_.thaw();
  frozen_ = frozen;
  on_change_(frozen);
  events_.reset();
  deadline_.reset();
  if (frozen) {
    events_ = loop_.when_changed(cgroup_.events(), [] {});  // It is enough that the loop wakes.
    deadline_ = loop_.after(freeze_timeout, [this] {
      give_up({ErrorCode::timed_out,
               "a process is stuck in the kernel and cannot be paused; try again"});
    });
  }
}

void Freezer::answer_admitted(bool has_stopped) {
  for (Claim& claim : claims_) {
    if (claim.stage == Claim::Stage::admitted && (has_stopped || !claim.freezes)) {
      claim.stage = Claim::Stage::answered;
      try {
        claim.client.send(protocol::Done{});
      } catch (const Error&) {
        // The client has gone. A pause stays, and a hold ends when the loop sees that.
      }
    }
  }
  std::erase_if(claims_, [](const Claim& claim) {
    return !claim.is_hold && claim.stage == Claim::Stage::answered;
  });
}

void Freezer::give_up(const Error& error) {
  // The holders are told first, so none can find its hold intact after a process has run.
  std::erase_if(claims_, [&](const Claim& claim) {
    const bool is_affected = claim.freezes && claim.stage != Claim::Stage::queued;
    if (is_affected) {
      claim.client.send_error(error);
    }
    return is_affected;
  });
  paused_ = false;
  set_frozen(false);
}

}  // namespace hutch::sandbox
