#include "netns/gateway/vault_reader.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "netns/vaults.hpp"

namespace hutch::netns {

bool VaultReader::has_secret_for(const Policy& policy, const std::string& host) {
  read_current(policy);
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(seen_,
                             [&](const Secret& secret) { return secret.concerns_host(host); });
}

http::SiteSecrets VaultReader::secrets_for(const Policy& policy, const Target& target) {
  http::SiteSecrets found{read_current(policy)};
  std::erase_if(found.current, [&](const Secret& secret) { return !secret.concerns(target); });
  const std::lock_guard lock(mutex_);
  for (const Secret& secret : seen_) {
    if (secret.concerns(target)) {
      found.must_inspect = true;
      http::add_masks(secret, found.masks);
    }
  }
  return found;
}

Secrets VaultReader::read_current(const Policy& policy) {
  constexpr std::size_t most_old_values = 64;
  Secrets current;
  for (const std::string& vault : policy.vaults) {
    std::ranges::move(supervisor_.read_vault(vault), std::back_inserter(current));
  }
  const std::lock_guard lock(mutex_);
  std::erase_if(seen_,
                [&](const Secret& secret) { return std::ranges::count(current, secret) > 0; });
  seen_.resize(std::min(seen_.size(), most_old_values));
  seen_.insert(seen_.begin(), current.begin(), current.end());
  return current;
}

std::string VaultReader::value_of(const std::string& reference) {
  if (reference.empty()) {
    return {};
  }
  const Secrets secrets = supervisor_.read_vault(vault_of(reference));
  const auto found = std::ranges::find(secrets, cut(reference, '/').after, &Secret::name);
  if (found == secrets.end()) {
    fail(ErrorCode::not_found, "the secret {} has been removed", quote(reference));
  }
  return found->value;
}

const TlsClient* VaultReader::tls_client_for_build(const Policy& policy) {
  if (std::ranges::count(policy.vaults, build_vault) == 0) {
    return nullptr;
  }
  const std::lock_guard lock(build_mutex_);
  if (!build_tls_client_) {
    build_tls_client_.emplace(supervisor_.read_vault(build_authorities).at(0).value);
  }
  return &*build_tls_client_;
}

}  // namespace hutch::netns
