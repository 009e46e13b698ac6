#include <unistd.h>

#include "base/interrupt.hpp"
#include "base/result.hpp"
#include "runtime/core/impl.hpp"
#include "runtime/sandbox/client/transfer.hpp"
#include "runtime/sandbox/plan/process.hpp"

namespace hutch {
namespace {

CopyProgress interruptible(const CopyProgress& progress = {}) {
  // By reference, so that a callback that keeps a count is not copied.
  return [callback = progress ? &progress : nullptr](std::uint64_t bytes) {
    throw_if_interrupted();
    if (callback != nullptr) {
      (*callback)(bytes);
    }
  };
}

std::string resolve(const sandbox::Handle& sandbox, const std::string& path) {
  return sandbox::resolve_guest_path(sandbox.record(), path);
}

}  // namespace

Result<void> Sandbox::upload_file(const std::filesystem::path& host_path,
                                  const std::string& container_path,
                                  const CopyProgress& progress) const {
  return guarded([&] {
    const std::string directory =
        container_path.empty() ? "" : resolve(impl_->handle, container_path) + "/";
    sandbox::copy_in(impl_->handle, {.path = host_path, .follow_link = true},
                     {.path = directory, .create_parents = true}, interruptible(progress));
  });
}

Result<void> Sandbox::download_file(const std::string& container_path,
                                    const std::filesystem::path& host_path,
                                    const CopyProgress& progress) const {
  return guarded([&] {
    sandbox::copy_out(impl_->handle,
                      {.path = resolve(impl_->handle, container_path), .follow_link = true},
                      {.path = host_path, .create_parents = true}, interruptible(progress));
  });
}

Result<std::string> Sandbox::read_file(const std::string& container_path, std::size_t limit) const {
  return guarded([&] {
    return sandbox::copy_out_content(impl_->handle, resolve(impl_->handle, container_path), limit);
  });
}

Result<void> Sandbox::write_file(const std::string& container_path, std::string_view content,
                                 std::optional<std::filesystem::perms> mode) const {
  return guarded([&] {
    sandbox::copy_in_content(impl_->handle, resolve(impl_->handle, container_path), content,
                             mode ? std::optional(static_cast<mode_t>(*mode)) : std::nullopt);
  });
}

Result<void> Sandbox::copy_in(const std::filesystem::path& host_path,
                              const std::string& container_path, bool follow_link,
                              bool keep_owners) const {
  return guarded([&] {
    sandbox::copy_in(impl_->handle, {host_path, follow_link},
                     {.path = container_path, .keeps_owners = keep_owners}, interruptible());
  });
}

Result<void> Sandbox::copy_out(const std::string& container_path,
                               const std::filesystem::path& host_path, bool follow_link,
                               bool keep_owners) const {
  return guarded([&] {
    sandbox::copy_out(impl_->handle, {container_path, follow_link},
                      {.path = host_path, .keeps_owners = keep_owners && ::geteuid() == 0},
                      interruptible());
  });
}

Result<void> Sandbox::copy_tar_in(int descriptor, const std::string& container_path,
                                  bool keep_owners) const {
  return copy_tar_in(descriptor, container_path, UnpackOptions{.keep_owners = keep_owners});
}

Result<void> Sandbox::copy_tar_in(int descriptor, const std::string& container_path,
                                  const UnpackOptions& options) const {
  return guarded([&] {
    sandbox::copy_tar_in(impl_->handle, BorrowedFd(descriptor), container_path, options);
  });
}

Result<void> Sandbox::copy_tar_out(const std::string& container_path, int descriptor,
                                   bool follow_link) const {
  return guarded([&] {
    sandbox::copy_tar_out(impl_->handle, {container_path, follow_link}, BorrowedFd(descriptor));
  });
}

}  // namespace hutch
