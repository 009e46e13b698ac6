#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <stdexcept>

#include "base/fd.hpp"
#include "netns/policy/policy.hpp"

namespace hutch::netns {

/// The policy forbids a connection or a request. The text is the rule, for the log.
class Denial : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Holds the policy and the connections that it has allowed, so that a new policy applies to those
/// too. It is thread-safe.
class PolicyEnforcer {
  struct Entry {
    Target target;
    bool binds_name = false;
    BorrowedFd client{};
    BorrowedFd server{};
    std::optional<Ip> address{};
    bool is_own_address = false;
    bool is_revoked = false;
  };

 public:
  /// Registers one connection, so that a new policy that forbids its target can reset it.
  class Permit {
   public:
    /// Throws `Denial` if the policy forbids the target.
    Permit(PolicyEnforcer& enforcer, const Target& target);
    Permit(const Permit&) = delete;
    Permit& operator=(const Permit&) = delete;
    ~Permit();

    [[nodiscard]] const Verdict& verdict() const { return verdict_; }
    [[nodiscard]] bool is_revoked() const;
    /// Records the address that the target resolved to. Throws `Denial` if that is forbidden.
    void check_address(const Ip& address, bool is_own);
    /// Records the two sockets, which must outlive this. Throws `Denial` if the permit has been
    /// revoked.
    void attach(BorrowedFd client, BorrowedFd server);

   private:
    PolicyEnforcer& enforcer_;
    Verdict verdict_;
    std::list<Entry>::iterator entry_;
  };

  void enforce(Policy policy);
  [[nodiscard]] std::shared_ptr<const Policy> policy();

 private:
  [[nodiscard]] std::optional<std::string_view> rule_blocking(const Entry& entry) const;

  std::mutex mutex_;
  std::shared_ptr<const Policy> policy_ = std::make_shared<Policy>();
  std::list<Entry> entries_;
};

}  // namespace hutch::netns
