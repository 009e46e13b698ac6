#pragma once

#include <functional>
#include <string>

#include "base/fd.hpp"

namespace hutch::copy {

using Half = std::function<void(BorrowedFd stream)>;

/// Joins our half of a copy to one that another process runs. `start_other` hands that its stream,
/// and `await_other` throws what it failed with. Whichever half failed first gives the error.
void run_halves(const Half& start_other, const Half& ours,
                const std::function<void()>& await_other);

void check_paths(const std::string& source, const std::string& destination);

}  // namespace hutch::copy
