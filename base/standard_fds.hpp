#pragma once

namespace hutch {

/// Opens /dev/null as any of 0, 1 and 2 that is closed, so that no later file gets that number.
void fill_standard_fds();

}  // namespace hutch
