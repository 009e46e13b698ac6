#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "hutch/export.hpp"
#include "hutch/files.hpp"
#include "hutch/result.hpp"
#include "hutch/sandbox.hpp"

// Carries files and sandboxes from one host to another. The caller supplies the transport: each
// `socket` is a blocking stream socket, which stays the caller's. Shutting it down ends a call.
namespace hutch {

/// Sends a file or tree of this host, as a copy into a sandbox reads it.
HUTCH_EXPORT Result<void> send_files(const std::filesystem::path& path, int socket,
                                     bool follow_link = false, const CopyProgress& progress = {});

struct ReceiveOptions {
  /// The path that the copy is named after, if it goes into a directory.
  std::string source{};
  bool create_parents = false;
  /// It applies only to root.
  bool keep_owners = false;
  CopyProgress progress{};
};
/// Writes what `send_files` sent, as a copy out of a sandbox does. The sender is not trusted.
HUTCH_EXPORT Result<void> receive_files(int socket, const std::filesystem::path& path,
                                        const ReceiveOptions& options = {});

/// Sends a stopped sandbox, with its ids, settings, files, workspace and snapshots. One that
/// depends on others of its store, as by a named volume, is `unsupported`.
HUTCH_EXPORT Result<void> send_sandbox(const Sandbox& sandbox, int socket);
/// Sends what `Sandbox::fork` would make. A running source stays frozen until all is sent.
HUTCH_EXPORT Result<void> send_fork(const Sandbox& source, int socket,
                                    const std::string& session_id,
                                    const std::optional<std::string>& snapshot = {});
/// Creates the sandbox that one of those two sent, and does not start it. Its image must be in
/// `root` or `image_stores`. The sender is trusted, since it chooses the settings.
HUTCH_EXPORT Result<Sandbox> receive_sandbox(int socket, const std::filesystem::path& root,
                                             const std::vector<std::string>& image_stores = {});

/// The bytes that a size of a config means, such as "512m".
HUTCH_EXPORT Result<std::uint64_t> size_in_bytes(const std::string& size);

}  // namespace hutch
