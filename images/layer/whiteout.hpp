#pragma once

#include <sys/stat.h>

#include <string>
#include <string_view>

#include "base/fd.hpp"
#include "images/image.hpp"
#include "images/layer/path.hpp"
#include "images/warnings.hpp"

// How a layer hides what lies below it: in a tar by special names, and on disk as overlayfs does.
namespace hutch::images {

inline constexpr std::string_view whiteout_prefix = ".wh.";
inline constexpr std::string_view opaque_marker = ".wh..wh..opq";

/// Says that `path` is left out of a layer, in which it would act as a whiteout.
void warn_of_whiteout_name(const Path& path, Warnings& warnings);

bool is_whiteout(const struct stat& status);
void make_whiteout(BorrowedFd directory, const std::string& name);

/// Returns the full name of one of overlayfs's own attributes, such as "opaque".
std::string overlay_attribute(std::string_view name, OverlayAttributes attributes);

bool is_opaque(BorrowedFd directory, OverlayAttributes attributes);
void make_opaque(BorrowedFd directory, OverlayAttributes attributes);

/// overlayfs renames a directory of a lower layer by noting where its contents are: under a name in
/// the same parent, or at a path from the root. Returns that, or nothing for any other directory.
std::string redirect_of(BorrowedFd directory, OverlayAttributes attributes);

/// Returns the kind of attribute that we can write in `directory`. Throws if neither works.
OverlayAttributes probe_overlay_attributes(BorrowedFd directory);

}  // namespace hutch::images
