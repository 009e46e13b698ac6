#pragma once

#include <optional>
#include <string>

#include "runtime/copy/halves.hpp"
#include "runtime/sandbox/client/handle.hpp"

// Copies between the host and a sandbox, which may be running, paused or stopped. The calling
// thread does the host's half. The destination's `source_name` is filled in here.
namespace hutch::sandbox {

void copy_in(const Handle& sandbox, const copy::Source& source, copy::Destination destination,
             const copy::Progress& progress = {});
void copy_out(const Handle& sandbox, const copy::Source& source, copy::Destination destination,
              const copy::Progress& progress = {});

/// With the content of one regular file, in memory, for the host's side. It is saved as
/// `copy::Destination::saves` describes.
void copy_in_content(const Handle& sandbox, const std::string& path, std::string_view content,
                     std::optional<mode_t> permissions);
std::string copy_out_content(const Handle& sandbox, const std::string& path, std::size_t limit);
/// Likewise, into an empty file.
void copy_out_file(const Handle& sandbox, const std::string& path, BorrowedFd file,
                   std::uint64_t limit);

/// With a tar that is read from or written to a descriptor for the host's side.
void copy_tar_in(const Handle& sandbox, BorrowedFd tar, const std::string& directory);
void copy_tar_out(const Handle& sandbox, const copy::Source& source, BorrowedFd tar);

/// Gives a sandbox that has never been started its writable layer, unless it has one by now.
void prepare_writable_layer(const Handle& sandbox);

}  // namespace hutch::sandbox
