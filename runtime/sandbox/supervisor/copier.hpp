#pragma once

#include <string>

#include "base/channel.hpp"
#include "runtime/sandbox/protocol.hpp"

// The sandbox's half of a copy.
namespace hutch::sandbox {

bool is_copy_request(const Message& message);

/// For a process that has entered the sandbox's files, and that ends afterwards. What is copied in
/// belongs to `user`.
void serve_copy(Message request, const std::string& user, const Channel& client);

/// Mounts a stopped sandbox's files in a mount namespace of its own, and serves one copy there.
void serve_stopped_copy(const protocol::Location& location, const Channel& client);

}  // namespace hutch::sandbox
