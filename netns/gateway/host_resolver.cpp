#include "netns/gateway/host_resolver.hpp"

#include <netdb.h>
#include <resolv.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "netns/address_plan.hpp"
#include "netns/gateway/dns_message.hpp"
#include "netns/kernel/sockets.hpp"

namespace hutch::netns {
namespace {

[[noreturn]] void fail_to_resolve(const std::string& name, bool is_unknown) {
  fail(is_unknown ? ErrorCode::not_found : ErrorCode::failed, "cannot resolve {}: {}", name,
       is_unknown ? "there is no such host" : "the name servers gave no answer");
}

/// A host that has IPv4 is reached by that.
std::vector<Ip> ask_for_addresses(const std::string& host, const NameServers& servers) {
  for (const std::uint16_t type : {dns::type_a, dns::type_aaaa}) {
    if (const std::string reply = look_up_records(host, type, servers); !reply.empty()) {
      if (std::vector<Ip> addresses = dns::read_addresses(reply); !addresses.empty()) {
        return addresses;
      }
    }
  }
  fail_to_resolve(host, true);
}

}  // namespace

std::vector<Ip> look_up(const std::string& host, const NameServers& servers) {
  if (const auto address = Ip::try_parse(host)) {
    return {*address};
  }
  if (!servers.empty()) {
    return ask_for_addresses(host, servers);
  }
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

std::string look_up_records(const std::string& name, std::uint16_t type,
                            const NameServers& servers) {
  struct __res_state resolver {};
  if (::res_ninit(&resolver) != 0) {
    fail_to_resolve(name, false);
  }
  if (!servers.empty()) {
    resolver.nscount = static_cast<int>(std::min<std::size_t>(servers.size(), MAXNS));
    for (int index = 0; index < resolver.nscount; ++index) {
      const SocketAddress server(Ip::parse(servers[index]), dns_port);
      std::memcpy(&resolver.nsaddr_list[index], server.get(), sizeof(sockaddr_in));
    }
  }
  std::string reply(NS_MAXMSG, '\0');
  const int size = ::res_nquery(&resolver, name.c_str(), ns_c_in, type,
                                reinterpret_cast<unsigned char*>(reply.data()), NS_MAXMSG);
  const int failure = resolver.res_h_errno;
  ::res_nclose(&resolver);
  if (size < 0 && failure != NO_DATA) {
    fail_to_resolve(name, failure == HOST_NOT_FOUND);
  }
  reply.resize(std::clamp(size, 0, NS_MAXMSG));
  return reply;
}

std::vector<Ip> AddressCache::addresses_of(const std::string& host, const NameServers& servers) {
  const std::pair question(host, servers);
  std::unique_lock lock(mutex_);
  if (const auto now = std::chrono::steady_clock::now(); now >= expiry_) {
    answers_.clear();
    expiry_ = now + lifetime_;
  }
  if (const auto known = answers_.find(question); known != answers_.end()) {
    return known->second;
  }
  lock.unlock();
  std::vector<Ip> addresses = resolver_(host, servers);
  lock.lock();
  return answers_[question] = std::move(addresses);
}

}  // namespace hutch::netns
