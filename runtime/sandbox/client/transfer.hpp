#pragma once

#include <optional>
#include <string>

#include "hutch/files.hpp"
#include "runtime/copy/file_calls.hpp"
#include "runtime/copy/halves.hpp"
#include "runtime/sandbox/client/handle.hpp"

// Copies between the host and a sandbox, which may be running, paused or stopped. The calling
// thread does the host's half. The destination's `source_name` is filled in here.
namespace hutch::sandbox {

void copy_in(const Handle& sandbox, const copy::Source& source, copy::Destination destination,
             const copy::Progress& progress = {});
void copy_out(const Handle& sandbox, const copy::Source& source, copy::Destination destination,
              const copy::Progress& progress = {});

/// These copy the content of one regular file from or to memory. `copy::Destination::saves`
/// describes how the file is written.
void copy_in_content(const Handle& sandbox, const std::string& path, std::string_view content,
                     std::optional<mode_t> permissions);
std::string copy_out_content(const Handle& sandbox, const std::string& path, std::size_t limit);
/// Lets `receive` read the copy's stream, which it should refuse unless that is one regular file.
void copy_out_file(const Handle& sandbox, const std::string& path, const copy::Half& receive);

/// These copy from or to a tar archive on a descriptor.
void copy_tar_in(const Handle& sandbox, BorrowedFd tar, const std::string& directory,
                 const UnpackOptions& options);
void copy_tar_out(const Handle& sandbox, const copy::Source& source, BorrowedFd tar);

// The file calls reach the sandbox's files in the same way.

std::optional<FileInfo> stat_file(const Handle& sandbox, const copy::Stat& request);
std::vector<FileInfo> list_files(const Handle& sandbox, const copy::List& request);
std::string read_range(const Handle& sandbox, const copy::ReadRange& request);
void change_files(const Handle& sandbox, const copy::MakeDirectory& request);
void change_files(const Handle& sandbox, const copy::Move& request);
void change_files(const Handle& sandbox, const copy::Remove& request);
/// Returns the connection on which the `copy::Changes` come.
Channel start_watch(const Handle& sandbox, const copy::Watch& request);

/// Gives a sandbox that has never been started its writable layer, unless it has one by now.
void prepare_writable_layer(const Handle& sandbox);

}  // namespace hutch::sandbox
