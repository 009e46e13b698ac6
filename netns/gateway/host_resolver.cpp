#include "netns/gateway/host_resolver.hpp"

#include <netdb.h>
#include <resolv.h>

#include <algorithm>
#include <memory>

#include "netns/sockets.hpp"

namespace hutch::netns {
namespace {

[[noreturn]] void fail_to_resolve(const std::string& name, bool is_unknown) {
  fail(is_unknown ? ErrorCode::not_found : ErrorCode::failed, "cannot resolve {}: {}", name,
       is_unknown ? "there is no such host" : "the host's name servers gave no answer");
}

}  // namespace

std::vector<Ip> look_up(const std::string& host) {
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int result = ::getaddrinfo(host.c_str(), nullptr, &wanted, &first); result != 0) {
    fail_to_resolve(host, result == EAI_NONAME || result == EAI_NODATA);
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, ::freeaddrinfo);
  std::vector<Ip> addresses;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    if (const Ip address = SocketAddress(*entry->ai_addr).ip();
        std::ranges::count(addresses, address) == 0) {
      addresses.push_back(address);
    }
  }
  return addresses;
}

std::string look_up_records(const std::string& name, std::uint16_t type) {
  std::string reply(NS_MAXMSG, '\0');
  const int size = ::res_query(name.c_str(), ns_c_in, type,
                               reinterpret_cast<unsigned char*>(reply.data()), NS_MAXMSG);
  if (size < 0 && h_errno != NO_DATA) {
    fail_to_resolve(name, h_errno == HOST_NOT_FOUND);
  }
  reply.resize(std::clamp(size, 0, NS_MAXMSG));
  return reply;
}

}  // namespace hutch::netns
