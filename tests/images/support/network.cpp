#include "tests/images/support/network.hpp"

#include <arpa/inet.h>
#include <sys/mount.h>
#include <sys/socket.h>

#include "base/error.hpp"
#include "tests/support/namespaces.hpp"
#include "tests/support/subprocess.hpp"

namespace hutch::test {
namespace {

void require_private_namespaces() {
  if (!in_private_namespaces()) {
    fail(ErrorCode::failed, "this would change the machine's own network");
  }
}

}  // namespace

std::string remote_address() {
  require_private_namespaces();
  std::string address = "192.0.2.1";
  must_run({"ip", "address", "replace", address + "/32", "dev", "lo"});
  return address;
}

void await_listener(const std::string& address, int port) {
  const sockaddr_in peer{
      AF_INET, htons(static_cast<in_port_t>(port)), {::inet_addr(address.c_str())}};
  const auto accepts = [&] {
    const Fd socket(check(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "create a socket"));
    return ::connect(socket.get(), reinterpret_cast<const sockaddr*>(&peer), sizeof peer) == 0;
  };
  if (!eventually(accepts)) {
    fail(ErrorCode::timed_out, "nothing came to listen on {}:{}", address, port);
  }
}

HostsFile::HostsFile(const std::string& path) {
  require_private_namespaces();
  check(::mount(path.c_str(), "/etc/hosts", nullptr, MS_BIND, nullptr), "cover /etc/hosts");
}

HostsFile::~HostsFile() {
  ::umount2("/etc/hosts", MNT_DETACH);
}

}  // namespace hutch::test
