#include "base/standard_fds.hpp"

#include <fcntl.h>

#include "base/error.hpp"

namespace hutch {

void fill_standard_fds() {
  for (int fd = 0; fd < 3; ++fd) {
    if (::fcntl(fd, F_GETFD) < 0) {
      check(::open("/dev/null", O_RDWR), "open /dev/null");
    }
  }
}

}  // namespace hutch
