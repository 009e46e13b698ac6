// glibc has the lookups in /etc/hosts and by /etc/resolv.conf built in. For any other source that
// nsswitch.conf names, it would load the host's module, and with that a second C library.

#include <nss.h>

namespace {

[[gnu::constructor]] void use_built_in_lookups() {
  ::__nss_configure_lookup("hosts", "files dns");
}

}  // namespace
