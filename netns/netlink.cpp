#include "netns/netlink.hpp"

#include <net/if.h>
#include <sys/ioctl.h>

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

/// libnl's own codes lump several errnos together.
int keep_errno(sockaddr_nl* /*sender*/, nlmsgerr* error, void* error_number) {
  *static_cast<int*>(error_number) = -error->error;
  return NL_STOP;
}

}  // namespace

Request::Request(int type, int flags)
    : message_(allocated(::nlmsg_alloc_simple(type, flags)), ::nlmsg_free) {}

void Request::append_bytes(std::span<const std::byte> bytes) {
  check_libnl(
      ::nlmsg_append(get(), const_cast<std::byte*>(bytes.data()), bytes.size(), NLMSG_ALIGNTO));
}

void Request::put_bytes(int attribute, std::span<const std::byte> bytes) {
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

Netlink::Netlink() : socket_(allocated(::nl_socket_alloc()), ::nl_socket_free) {
  // libnl miscounts its sequence numbers after an error, and only one request is ever in flight.
  ::nl_socket_disable_seq_check(socket_.get());
  check_libnl(::nl_connect(socket_.get(), NETLINK_ROUTE), "open a netlink socket");
}

void Netlink::send(const Request& request, std::string_view operation) const {
  int error_number = 0;
  check_libnl(::nl_socket_modify_err_cb(socket_.get(), NL_CB_CUSTOM, keep_errno, &error_number));
  check_libnl(::nl_send_auto(socket_.get(), request.get()), operation);
  const int result = ::nl_wait_for_ack(socket_.get());
  if (error_number != 0) {
    throw system_error(error_number, operation);
  }
  check_libnl(result, operation);
}

int Netlink::index_of(const std::string& interface) const {
  ifreq request{};
  interface.copy(request.ifr_name, IFNAMSIZ - 1);
  check(::ioctl(::nl_socket_get_fd(socket_.get()), SIOCGIFINDEX, &request), "find {}", interface);
  return request.ifr_ifindex;
}

}  // namespace hutch::netns
