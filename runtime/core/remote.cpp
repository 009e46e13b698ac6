#include "hutch/remote.hpp"

#include <unistd.h>

#include "base/result.hpp"
#include "base/units.hpp"
#include "runtime/agent/parcels.hpp"
#include "runtime/copy/halves.hpp"
#include "runtime/core/impl.hpp"

namespace hutch {

Result<void> send_files(const std::filesystem::path& path, int socket, bool follow_link,
                        const CopyProgress& progress) {
  return guarded([&] {
    copy::check_paths(path, "-");
    copy::Writer writer{BorrowedFd(socket)};
    copy::send_tree(copy::Side::host(), {path, follow_link}, writer, progress);
  });
}

Result<void> receive_files(int socket, const std::filesystem::path& path,
                           const ReceiveOptions& options) {
  return guarded([&] {
    copy::check_paths(options.source, path);
    copy::Reader reader{BorrowedFd(socket)};
    copy::receive_tree(copy::Side::host(),
                       {.path = path,
                        .source_name = copy::name_of_copy(options.source),
                        .create_parents = options.create_parents,
                        .keeps_owners = options.keep_owners && ::geteuid() == 0},
                       reader, options.progress);
  });
}

Result<void> send_sandbox(const Sandbox& sandbox, int socket) {
  return guarded([&] { agent::send_whole(Core::handle_of(sandbox), BorrowedFd(socket)); });
}

Result<void> send_fork(const Sandbox& source, int socket, const std::string& session_id,
                       const std::optional<std::string>& snapshot) {
  return guarded(
      [&] { agent::send_fork(Core::handle_of(source), session_id, snapshot, BorrowedFd(socket)); });
}

Result<Sandbox> receive_sandbox(int socket, const std::filesystem::path& root,
                                const std::vector<std::string>& image_stores) {
  return guarded([&] {
    return Core::wrap(agent::receive(sandbox::Store(root), image_stores, BorrowedFd(socket)));
  });
}

Result<std::uint64_t> size_in_bytes(const std::string& size) {
  return guarded([&] { return parse_size(size); });
}

}  // namespace hutch
