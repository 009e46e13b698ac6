#include "tests/support/namespaces.hpp"

#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>

#include <cstdlib>

#include "base/error.hpp"
#include "base/fd.hpp"

namespace hutch::test {
namespace {

bool entered = false;

void bring_loopback_up() {
  const Fd socket(check(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "create a socket"));
  ifreq request{.ifr_ifrn = {"lo"}};
  request.ifr_flags = IFF_UP;
  check(::ioctl(socket.get(), SIOCSIFFLAGS, &request), "bring loopback up");
}

}  // namespace

void enter_private_namespaces() {
  const int result = ::unshare(CLONE_NEWNS | CLONE_NEWNET);
  if (result < 0 && errno == EPERM) {
    // scripts/as-user has made them for a user who cannot.
    entered = std::getenv("HUTCH_TEST_USER") != nullptr;
    return;
  }
  check(result, "enter private namespaces");
  check(::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "cut mounts off the host's");
  // Shared again, among ourselves: as on a systemd host, a careless mount in a child now shows.
  check(::mount(nullptr, "/", nullptr, MS_REC | MS_SHARED, nullptr), "share mounts with children");
  bring_loopback_up();
  entered = true;
}

bool in_private_namespaces() {
  return entered;
}

}  // namespace hutch::test
