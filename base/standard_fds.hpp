#pragma once

namespace hutch {

/// Opens /dev/null for each that is closed. Otherwise the next file would pass for it.
void fill_standard_fds();

}  // namespace hutch
