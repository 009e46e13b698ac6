#pragma once

#include <sys/stat.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"
#include "images/stream/tar_entry.hpp"
#include "images/warnings.hpp"

namespace hutch::images {

/// Returns false for an extended attribute that belongs to the host or to overlayfs.
bool belongs_to_image(std::string_view attribute);
/// Returns the names of a file's extended attributes, whoever they belong to. Follows no link.
std::vector<std::string> list_all_attributes(const std::string& path);

/// Sets the times of access and of modification.
void set_time(BorrowedFd file, timespec modified);

// Each of the other functions acts on the entry `name` of `directory`, and follows no link.
// Extended attributes that belong to the host or to overlayfs are never read, written or removed.
// Those that write change the working directory meanwhile, so no other thread may rely on it.

/// Opens a regular file for reading, without changing its time of access if we may.
Fd open_unchanged(BorrowedFd directory, const std::string& name);

Metadata read_metadata(BorrowedFd directory, const std::string& name, const struct stat& status);
/// `opened` may be empty. Otherwise it is that file, and mostly spares a lookup through /proc.
Metadata read_metadata(BorrowedFd directory, const std::string& name, const struct stat& status,
                       BorrowedFd opened);

/// An owner that our user namespace lacks becomes root, and an attribute that the filesystem
/// refuses is left out, each with a warning.
void write_metadata(BorrowedFd directory, const std::string& name, const Metadata& metadata,
                    Warnings& warnings);
/// `status` has the owner and the mode that the entry has now.
void write_metadata_but_time(BorrowedFd directory, const std::string& name,
                             const struct stat& status, const Metadata& metadata,
                             Warnings& warnings);

void remove_attributes(BorrowedFd directory, const std::string& name);

}  // namespace hutch::images
