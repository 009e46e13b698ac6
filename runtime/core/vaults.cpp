#include "netns/vaults.hpp"

#include "base/result.hpp"

namespace hutch {

struct VaultStore::Impl {
  explicit Impl(const std::string& root) : vaults(StoreDirectory::open(root)) {}

  const netns::Vaults vaults;
};

Result<VaultStore> VaultStore::open(const std::filesystem::path& root) {
  return guarded([&] { return VaultStore(std::make_shared<Impl>(root)); });
}

Result<void> VaultStore::set(const std::string& vault, const std::string& name,
                             const std::string& value, const SecretScope& scope) const {
  return guarded([&] { impl_->vaults.set(vault, name, value, scope); });
}

Result<std::vector<SecretInfo>> VaultStore::list() const {
  return guarded([&] { return impl_->vaults.list(); });
}

Result<void> VaultStore::remove(const std::string& vault,
                                const std::optional<std::string>& name) const {
  return guarded([&] {
    if (vault.empty() || name == "") {
      fail(ErrorCode::invalid_argument, "a name must not be empty");
    }
    impl_->vaults.remove(vault, name.value_or(""));
  });
}

}  // namespace hutch
