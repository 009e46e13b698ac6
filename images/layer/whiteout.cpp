#include "images/layer/whiteout.hpp"

#include <sys/xattr.h>

#include <array>
#include <climits>

#include "base/error.hpp"

namespace hutch::images {
namespace {

int set_opaque(BorrowedFd directory, OverlayAttributes attributes) {
  return ::fsetxattr(directory.get(), overlay_attribute("opaque", attributes).c_str(), "y", 1, 0);
}

}  // namespace

void warn_of_whiteout_name(const Path& path, Warnings& warnings) {
  warnings.add("whiteout", fmt::format("a layer cannot hold a name like {}, so it was left out",
                                       quote(path_text(path))));
}

bool is_whiteout(const struct stat& status) {
  return S_ISCHR(status.st_mode) && status.st_rdev == 0;
}

void make_whiteout(BorrowedFd directory, const std::string& name) {
  check(::mknodat(directory.get(), name.c_str(), S_IFCHR, 0), "create a whiteout");
}

std::string overlay_attribute(std::string_view name, OverlayAttributes attributes) {
  return fmt::format("{}.overlay.{}", attributes == OverlayAttributes::user ? "user" : "trusted",
                     name);
}

bool is_opaque(BorrowedFd directory, OverlayAttributes attributes) {
  std::array<char, 1> value{};
  const ssize_t size = ::fgetxattr(directory.get(), overlay_attribute("opaque", attributes).c_str(),
                                   value.data(), value.size());
  if (size < 0 && errno != ENODATA && errno != ERANGE) {
    fail_errno("tell whether a directory is opaque");
  }
  return size == 1 && value[0] == 'y';
}

void make_opaque(BorrowedFd directory, OverlayAttributes attributes) {
  check(set_opaque(directory, attributes), "make a directory opaque");
}

std::string redirect_of(BorrowedFd directory, OverlayAttributes attributes) {
  // The kernel makes and follows none without the host's root.
  if (attributes == OverlayAttributes::user) {
    return {};
  }
  std::array<char, PATH_MAX> value;
  const ssize_t size =
      ::fgetxattr(directory.get(), "trusted.overlay.redirect", value.data(), value.size());
  if (size < 0 && errno == ENODATA) {
    return {};
  }
  std::string redirect(value.data(), check(size, "tell whether a directory was renamed"));
  if (!redirect.starts_with('/') && (redirect.find('/') != std::string::npos || redirect == "..")) {
    fail(ErrorCode::failed, "a directory has the invalid redirect {}", quote(redirect));
  }
  return redirect;
}

OverlayAttributes probe_overlay_attributes(BorrowedFd directory) {
  if (set_opaque(directory, OverlayAttributes::trusted) == 0) {
    return OverlayAttributes::trusted;
  }
  if (errno == EPERM && set_opaque(directory, OverlayAttributes::user) == 0) {
    return OverlayAttributes::user;
  }
  if (errno != ENOTSUP && errno != EPERM) {
    fail_errno("write to the store");
  }
  fail(ErrorCode::unsupported,
       "the store's filesystem cannot hold overlayfs layers; choose a --root on ext4, XFS, Btrfs "
       "or tmpfs");
}

}  // namespace hutch::images
