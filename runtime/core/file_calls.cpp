#include "runtime/copy/file_calls.hpp"

#include "base/io.hpp"
#include "base/result.hpp"
#include "runtime/core/impl.hpp"
#include "runtime/sandbox/client/transfer.hpp"
#include "runtime/sandbox/plan/process.hpp"

// The calls about a sandbox's files that are no copies.
namespace hutch {
namespace {

using FileEvents = std::vector<FileEvent>;

std::string checked_path(const sandbox::Handle& sandbox, const std::string& path) {
  copy::check_path(path);
  return sandbox::resolve_guest_path(sandbox.record(), path);
}

class WatchSource : public Pending<FileEvents>::Source {
 public:
  explicit WatchSource(Channel watcher) : watcher_(std::move(watcher)) {}

  [[nodiscard]] int descriptor() const noexcept override { return watcher_.fd().get(); }

  Result<std::optional<FileEvents>> poll() override {
    return guarded([&]() -> std::optional<FileEvents> {
      if (!wait_for(watcher_.fd(), POLLIN, std::chrono::milliseconds(0))) {
        return std::nullopt;
      }
      // The watcher is killed when the sandbox stops, so a hang-up is an end too.
      const std::optional<Message> message = watcher_.try_receive();
      return message && message->is<copy::Changes>() ? message->as<copy::Changes>().events
                                                     : FileEvents();
    });
  }

 private:
  Channel watcher_;
};

}  // namespace

Result<std::optional<FileInfo>> Sandbox::stat(const std::string& container_path) const {
  return guarded([&] {
    return sandbox::stat_file(impl_->handle, {checked_path(impl_->handle, container_path)});
  });
}

Result<std::vector<FileInfo>> Sandbox::list_files(const std::string& container_path) const {
  return guarded([&] {
    return sandbox::list_files(impl_->handle, {checked_path(impl_->handle, container_path)});
  });
}

Result<std::string> Sandbox::read_file_range(const std::string& container_path,
                                             std::uint64_t offset, std::size_t length) const {
  return guarded([&] {
    return sandbox::read_range(impl_->handle,
                               {checked_path(impl_->handle, container_path), offset, length});
  });
}

Result<void> Sandbox::make_directory(const std::string& container_path) const {
  return guarded([&] {
    sandbox::change_files(impl_->handle,
                          copy::MakeDirectory{checked_path(impl_->handle, container_path)});
  });
}

Result<void> Sandbox::move_file(const std::string& source, const std::string& destination) const {
  return guarded([&] {
    sandbox::change_files(impl_->handle, copy::Move{checked_path(impl_->handle, source),
                                                    checked_path(impl_->handle, destination)});
  });
}

Result<void> Sandbox::remove_file(const std::string& container_path, bool recursive) const {
  return guarded([&] {
    sandbox::change_files(impl_->handle,
                          copy::Remove{checked_path(impl_->handle, container_path), recursive});
  });
}

Result<Pending<FileEvents>> Sandbox::watch(const std::string& container_path,
                                           bool recursive) const {
  return guarded([&] {
    return Pending<FileEvents>(std::make_unique<WatchSource>(sandbox::start_watch(
        impl_->handle, {checked_path(impl_->handle, container_path), recursive})));
  });
}

}  // namespace hutch
