#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/sandbox/client/handle.hpp"

// These carry a sandbox to another host. include/hutch/remote.hpp describes them.
namespace hutch::agent {

void send_whole(const sandbox::Handle& sandbox, BorrowedFd socket);
void send_fork(const sandbox::Handle& source, const std::string& name,
               const std::optional<std::string>& snapshot, BorrowedFd socket);
sandbox::Handle receive(const sandbox::Store& store, const std::vector<std::string>& image_stores,
                        BorrowedFd socket);

}  // namespace hutch::agent
