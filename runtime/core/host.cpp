#include "hutch/host.hpp"

#include <unistd.h>

#include "base/result.hpp"
#include "runtime/host/host.hpp"

namespace hutch {

Result<HostReport> examine_host(const std::filesystem::path& root) {
  return guarded([&] { return host::run_doctor(root); });
}

Result<StoreLocation> locate_store(const std::filesystem::path& root) {
  return guarded([&] {
    const std::string path = StoreDirectory::choose_path(root);
    const auto store = StoreDirectory::try_open(path);
    return StoreLocation{store ? store->path() : path, store.has_value()};
  });
}

Result<void> reset_store(const std::filesystem::path& root) {
  return guarded([&] {
    const std::string path = StoreDirectory::choose_path(root);
    if (const auto store = StoreDirectory::try_open(path)) {
      host::empty_store(*store);
      // It stays if it is a mount point or a link, or if its parent is not ours.
      ::rmdir(path.c_str());
    }
  });
}

}  // namespace hutch
