#include "runtime/core/claims.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"

namespace hutch::claims {
namespace {

constexpr const char* link_name = "claim";
constexpr const char* kept = "kept";
constexpr const char* discarded = "discarded";

/// Returns the first claim that anyone made, or "" if the sandbox has gone. One that cannot be
/// written, as on a full disk, keeps the sandbox.
std::string claim(const sandbox::Handle& sandbox, const char* wanted) {
  const auto directory = sandbox.store().try_open(sandbox.record().id);
  if (!directory) {
    return "";
  }
  if (::symlinkat(wanted, directory->fd().get(), link_name) == 0) {
    return wanted;
  }
  try {
    return read_link(directory->fd(), link_name);
  } catch (const Error&) {
    return directory->exists() ? kept : "";
  }
}

}  // namespace

bool try_keep(const sandbox::Handle& sandbox) {
  return claim(sandbox, kept) == kept;
}

bool try_discard(const sandbox::Handle& sandbox) {
  if (claim(sandbox, discarded) == kept) {
    return false;
  }
  try {
    sandbox.remove(true, {});
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) {
      throw;
    }
  }
  return true;
}

}  // namespace hutch::claims
