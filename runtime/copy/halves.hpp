#pragma once

#include <functional>
#include <string>

#include "base/fd.hpp"

namespace hutch::copy {

using Half = std::function<void(BorrowedFd stream)>;

/// A copy between processes has a sending and a receiving half. This runs `ours`, connected to the
/// half in the other process. `start_other` passes that process its end of the stream, and
/// `await_other` throws its error. If both halves fail, the error of the first is thrown.
void run_halves(const Half& start_other, const Half& ours,
                const std::function<void()>& await_other);

void check_paths(const std::string& source, const std::string& destination);

}  // namespace hutch::copy
