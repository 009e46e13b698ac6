#include "runtime/supervisor/freezer.hpp"

#include <algorithm>

#include "runtime/sandbox/state/protocol.hpp"

namespace hutch::sandbox {
namespace {

/// Only a process that is stuck in the kernel takes this long to stop.
constexpr std::chrono::seconds freeze_timeout{10};

}  // namespace

void Freezer::pause(Channel client) {
  paused_ = true;
  asleep_ = false;
  requests_.push_back({std::move(client), false, true, Request::Stage::admitted});
}

void Freezer::unpause() {
  paused_ = false;
  // A pause that has not taken effect yet is cancelled too.
  std::erase_if(requests_, [](const Request& request) {
    if (!request.is_hold) {
      request.client.send_error({ErrorCode::conflict, "the sandbox was unpaused meanwhile"});
    }
    return !request.is_hold;
  });
  wake();
}

void Freezer::wake() {
  asleep_ = false;
  advance(true);
}

void Freezer::hold(Channel client, bool freeze) {
  const bool freezes = freeze && !cgroup_.paths().unified.empty();
  const auto request =
      requests_.insert(requests_.end(), {std::move(client), true, freezes, Request::Stage::queued});
  request->hang_up =
      loop_.when_readable(request->client.fd(), [this, request] { requests_.erase(request); });
}

void Freezer::thaw_for_stop() {
  is_stopping_ = true;
  abort_freeze({ErrorCode::conflict, "the sandbox was stopped meanwhile; try again"});
}

void Freezer::advance(bool is_copying_in) {
  bool wants_freeze = paused_ || asleep_;
  for (Request& request : requests_) {
    if (request.stage == Request::Stage::queued && !is_copying_in && !is_stopping_) {
      request.stage = Request::Stage::admitted;
    }
    wants_freeze = wants_freeze || (request.freezes && request.stage != Request::Stage::queued);
  }
  try {
    set_frozen(wants_freeze);
    if (events_ && cgroup_.frozen()) {
      events_.reset();
      deadline_.reset();
    }
  } catch (const Error& error) {
    abort_freeze(error);
  }
  answer_admitted();
}

bool Freezer::is_held() const {
  return std::ranges::any_of(requests_, [this](const Request& request) {
    return request.is_hold && (request.stage != Request::Stage::queued || !is_stopping_);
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
    events_ = loop_.when_changed(cgroup_.events(), [] {});  // This only wakes the loop.
    deadline_ = loop_.after(freeze_timeout, [this] {
      abort_freeze({ErrorCode::timed_out,
                    "a process is stuck in the kernel and cannot be paused; try again"});
    });
  }
}

void Freezer::answer_admitted() {
  for (Request& request : requests_) {
    if (request.stage == Request::Stage::admitted && (has_stopped() || !request.freezes)) {
      request.stage = Request::Stage::answered;
      try {
        request.client.send(protocol::Done{});
      } catch (const Error&) {
        // The client has gone. A pause stays, and a hold ends when the loop sees that.
      }
    }
  }
  std::erase_if(requests_, [](const Request& request) {
    return !request.is_hold && request.stage == Request::Stage::answered;
  });
}

void Freezer::abort_freeze(const Error& error) {
  // The clients are told before the thaw, so none can trust its hold after a process has run.
  std::erase_if(requests_, [&](const Request& request) {
    const bool is_affected = request.freezes && request.stage != Request::Stage::queued;
    if (is_affected) {
      request.client.send_error(error);
    }
    return is_affected;
  });
  paused_ = asleep_ = false;
  set_frozen(false);
}

}  // namespace hutch::sandbox
