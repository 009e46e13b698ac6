#include "netns/gateway/policy_enforcer.hpp"

#include "netns/kernel/sockets.hpp"

namespace hutch::netns {

PolicyEnforcer::Permit::Permit(PolicyEnforcer& enforcer, const Target& target)
    : enforcer_(enforcer) {
  const std::lock_guard lock(enforcer.mutex_);
  verdict_ = evaluate(*enforcer.policy_, target);
  if (!verdict_.allowed) {
    throw Denial(verdict_.rule);
  }
  entry_ = enforcer.entries_.insert(enforcer.entries_.end(), {target, verdict_.binds_name});
}

PolicyEnforcer::Permit::~Permit() {
  const std::lock_guard lock(enforcer_.mutex_);
  enforcer_.entries_.erase(entry_);
}

bool PolicyEnforcer::Permit::is_revoked() const {
  const std::lock_guard lock(enforcer_.mutex_);
  return entry_->is_revoked;
}

void PolicyEnforcer::Permit::check_address(const Ip& address, bool is_own) {
  const std::lock_guard lock(enforcer_.mutex_);
  Entry located = *entry_;
  located.address = address;
  located.is_own_address = is_own;
  if (const auto rule = enforcer_.rule_blocking(located)) {
    throw Denial(std::string(*rule));
  }
  *entry_ = located;
}

void PolicyEnforcer::Permit::attach(BorrowedFd client, BorrowedFd server) {
  const std::lock_guard lock(enforcer_.mutex_);
  if (entry_->is_revoked) {
    throw Denial(revoked_rule);
  }
  entry_->client = client;
  entry_->server = server;
}

void PolicyEnforcer::enforce(Policy policy) {
  const std::lock_guard lock(mutex_);
  policy_ = std::make_shared<Policy>(std::move(policy));
  for (Entry& entry : entries_) {
    const Verdict verdict = evaluate(*policy_, entry.target);
    // A connection that began without an allow-list may be talking to another site at its address.
    if (!verdict.allowed || (verdict.binds_name && !entry.binds_name) || rule_blocking(entry)) {
      entry.is_revoked = true;
      if (entry.client) {
        reset_connection(entry.client);
        // A relay that waits for a slow server would not notice, and would deliver what it holds.
        reset_connection(entry.server);
      }
    }
  }
}

std::shared_ptr<const Policy> PolicyEnforcer::policy() {
  const std::lock_guard lock(mutex_);
  return policy_;
}

std::optional<std::string_view> PolicyEnforcer::rule_blocking(const Entry& entry) const {
  return entry.address
             ? find_blocking_rule(*policy_, *entry.address, entry.target.port, entry.is_own_address)
             : std::nullopt;
}

}  // namespace hutch::netns
