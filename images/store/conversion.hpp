#pragma once

#include <map>
#include <set>
#include <vector>

#include "images/catalog.hpp"
#include "images/digest.hpp"

// Format 1 kept each layer's archive. A conversion gives those layers splits, in the worker, and
// then deletes the archives. Every state in between is a valid store of format 2.
namespace hutch::images {

/// The key is the diff id of an archive that some image has. The values are the layers for which it
/// is still the only way to write their tar, each with the diff ids up to and including its own.
using ArchiveUsers = std::map<Digest, std::set<std::vector<Digest>>>;
ArchiveUsers find_archive_users(const Catalog& catalog);

}  // namespace hutch::images
