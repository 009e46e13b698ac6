#include "netns/netlink.hpp"

#include <net/if.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <cstring>

#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>

#include "base/error.hpp"

namespace hutch::netns {
namespace {

void check_libnl(int result, std::string_view operation = "build a netlink request") {
  if (result < 0) {
    fail(ErrorCode::failed, "cannot {}: {}", operation, ::nl_geterror(result));
  }
}

template <class T>
T* allocated(T* pointer) {
  check_libnl(pointer != nullptr ? 0 : -NLE_NOMEM);
  return pointer;
}

/// Calls `visit(header, payload)` for each message of the next datagram. Returns false and sets
/// errno if the read fails. libnl's own reader would merge several errnos into one.
bool read_datagram(BorrowedFd socket, int flags, const auto& visit) {
  // The kernel makes none larger than 32 KiB.
  alignas(nlmsghdr) std::array<char, 32 << 10> buffer;
  int size = static_cast<int>(
      retry_interrupted([&] { return ::recv(socket.get(), buffer.data(), buffer.size(), flags); }));
  const bool received = size >= 0;
  for (auto* header = reinterpret_cast<nlmsghdr*>(buffer.data()); ::nlmsg_ok(header, size) != 0;
       header = ::nlmsg_next(header, &size)) {
    visit(*header, std::string_view(static_cast<const char*>(::nlmsg_data(header)),
                                    ::nlmsg_datalen(header)));
  }
  return received;
}

}  // namespace

Request::Request(int type, int flags)
    : message_(allocated(::nlmsg_alloc_simple(type, flags)), ::nlmsg_free) {}

void Request::append_bytes(std::span<const std::byte> bytes) {
  check_libnl(
      ::nlmsg_append(get(), const_cast<std::byte*>(bytes.data()), bytes.size(), NLMSG_ALIGNTO));
}

void Request::put_bytes(int attribute, std::string_view bytes) {
  check_libnl(::nla_put(get(), attribute, static_cast<int>(bytes.size()), bytes.data()));
}

void Request::put_text(int attribute, const std::string& text) {
  check_libnl(::nla_put_string(get(), attribute, text.c_str()));
}

void Request::nest(int attribute, const std::function<void()>& fill) {
  nlattr* start = allocated(::nla_nest_start(get(), attribute));
  fill();
  check_libnl(::nla_nest_end(get(), start));
}

std::optional<std::string_view> find_attribute(std::string_view attributes, int type) {
  const nlattr* found = ::nla_find(reinterpret_cast<const nlattr*>(attributes.data()),
                                   static_cast<int>(attributes.size()), type);
  if (found == nullptr) {
    return std::nullopt;
  }
  return std::string_view(static_cast<const char*>(::nla_data(found)), ::nla_len(found));
}

std::vector<std::string_view> list_attributes(std::string_view attributes) {
  std::vector<std::string_view> payloads;
  int left = static_cast<int>(attributes.size());
  for (const auto* one = reinterpret_cast<const nlattr*>(attributes.data());
       ::nla_ok(one, left) != 0; one = ::nla_next(one, &left)) {
    payloads.emplace_back(static_cast<const char*>(::nla_data(one)), ::nla_len(one));
  }
  return payloads;
}

Netlink::Netlink() : Netlink(NETLINK_ROUTE) {}

Netlink::Netlink(int protocol) : socket_(allocated(::nl_socket_alloc()), ::nl_socket_free) {
  // libnl has no code for a lack of descriptors, but it leaves errno as socket(2) set it.
  check(::nl_connect(socket_.get(), protocol), "open a netlink socket");
}

Netlink::Netlink(Fd socket) : socket_(allocated(::nl_socket_alloc()), ::nl_socket_free) {
  check_libnl(::nl_socket_set_fd(socket_.get(), NETLINK_ROUTE, socket.get()),
              "take over a netlink socket");
  (void)socket.release();
}

BorrowedFd Netlink::fd() const {
  return BorrowedFd(::nl_socket_get_fd(socket_.get()));
}

void Netlink::send(const Request& request, std::string_view operation, const Reader& reader) const {
  check_libnl(::nl_send_auto(socket_.get(), request.get()), operation);
  await_answer(operation, reader);
}

void Netlink::send_together(std::span<const Request> requests, std::string_view operation) const {
  std::string datagram;
  for (const Request& request : requests) {
    nlmsghdr* header = ::nlmsg_hdr(request.get());
    header->nlmsg_flags |= NLM_F_REQUEST;
    datagram.append(reinterpret_cast<const char*>(header), NLMSG_ALIGN(header->nlmsg_len));
  }
  check(::send(fd().get(), datagram.data(), datagram.size(), 0), "{}", operation);
  await_answer(operation, {});
}

void Netlink::await_answer(std::string_view operation, const Reader& reader) const {
  std::optional<int> status;
  while (!status) {
    const bool received =
        read_datagram(fd(), 0, [&](const nlmsghdr& header, std::string_view data) {
          if (header.nlmsg_type != NLMSG_ERROR && header.nlmsg_type != NLMSG_DONE) {
            return reader ? reader(data) : void();
          }
          if (!status) {
            std::memcpy(&status.emplace(), data.data(), std::min(data.size(), sizeof(int)));
          }
        });
    if (!received) {
      fail_errno("{}", operation);
    }
  }
  if (*status < 0) {
    throw system_error(-*status, operation);
  }
}

bool read_notification(BorrowedFd socket, const Netlink::Reader& reader) {
  const auto visit = [&](const nlmsghdr& /*header*/, std::string_view data) { reader(data); };
  return read_datagram(socket, MSG_DONTWAIT, visit) || errno != ENOBUFS;
}

int Netlink::index_of(const std::string& interface) const {
  ifreq request{};
  interface.copy(request.ifr_name, IFNAMSIZ - 1);
  check(::ioctl(fd().get(), SIOCGIFINDEX, &request), "find {}", interface);
  return request.ifr_ifindex;
}

}  // namespace hutch::netns
