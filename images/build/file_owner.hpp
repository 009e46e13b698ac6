#pragma once

#include <sys/types.h>

#include <string_view>

#include "images/build/source_tree.hpp"

namespace hutch::images {

struct FileOwner {
  uid_t uid = 0;
  gid_t gid = 0;
};

/// Takes USER[:GROUP]. Without a group, a name has its account's, and a number the same number.
/// Names are looked up in the /etc/passwd and /etc/group of `image`.
FileOwner resolve_owner(std::string_view text, const SourceTree& image);

}  // namespace hutch::images
