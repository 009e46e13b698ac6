#pragma once

#include <mutex>

#include "base/debug.hpp"
#include "images/registry/credentials.hpp"
#include "images/registry/endpoint.hpp"
#include "images/warnings.hpp"

namespace hutch::images {

/// Looks for an endpoint's credentials when they are first asked for, since that may run a helper.
/// It is thread-safe.
class CredentialLookup {
 public:
  CredentialLookup(const RegistryOptions& options, const Endpoint& endpoint)
      : options_(options), endpoint_(endpoint) {}

  CredentialSearch operator()() {
    const std::lock_guard lock(mutex_);
    if (!search_) {
      search_ = find_credentials(options_, endpoint_.registry, endpoint_.repository);
      HUTCH_DEBUG("found {} for {}", search_->found ? "credentials" : "no credentials",
                  endpoint_.registry);
    }
    return *search_;
  }

  void warn_of_failure(Warnings& warnings) {
    const std::lock_guard lock(mutex_);
    if (search_ && !search_->failure.empty()) {
      warnings.add("credentials", "some credentials were passed over: " + search_->failure);
    }
  }

 private:
  const RegistryOptions& options_;
  const Endpoint& endpoint_;
  std::mutex mutex_;
  std::optional<CredentialSearch> search_;
};

}  // namespace hutch::images
