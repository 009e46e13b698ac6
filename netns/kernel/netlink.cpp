#include "netns/kernel/netlink.hpp"

#include <linux/netlink.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.hpp"

namespace hutch::netns {
namespace {

/// Messages and attributes are framed alike: a header whose `length` counts itself, a payload and
/// padding. Calls `visit(header, payload)` for each, up to the first that is cut short.
template <class Header, class Length>
void for_each_frame(std::string_view frames, Length Header::*length, const auto& visit) {
  for (Header header{}; frames.size() >= sizeof header;) {
    std::memcpy(&header, frames.data(), sizeof header);
    const std::size_t size = header.*length;
    if (size < sizeof header || size > frames.size()) {
      return;
    }
    visit(header, frames.substr(sizeof header, size - sizeof header));
    frames.remove_prefix(std::min<std::size_t>(NLMSG_ALIGN(size), frames.size()));
  }
}

/// Calls `visit(header, payload)` for each message of the next datagram. Returns false and sets
/// errno if the read fails.
bool read_datagram(BorrowedFd socket, int flags, const auto& visit) {
  // The kernel makes none larger than 32 KiB.
  alignas(nlmsghdr) std::array<char, 32 << 10> buffer;
  const ssize_t size =
      retry_interrupted([&] { return ::recv(socket.get(), buffer.data(), buffer.size(), flags); });
  if (size < 0) {
    return false;
  }
  for_each_frame({buffer.data(), static_cast<std::size_t>(size)}, &nlmsghdr::nlmsg_len, visit);
  return true;
}

nlattr attribute_header(int attribute, std::size_t payload_size) {
  if (payload_size > UINT16_MAX - sizeof(nlattr)) {
    fail(ErrorCode::failed, "a netlink attribute cannot hold {} bytes", payload_size);
  }
  return {static_cast<std::uint16_t>(sizeof(nlattr) + payload_size),
          static_cast<std::uint16_t>(attribute)};
}

/// Returns -1 and sets errno if there is none.
int find_interface_index(BorrowedFd socket, const std::string& name) {
  ifreq request{};
  name.copy(request.ifr_name, IFNAMSIZ - 1);
  return ::ioctl(socket.get(), SIOCGIFINDEX, &request) == 0 ? request.ifr_ifindex : -1;
}

}  // namespace

Request::Request(int type, int flags) : type_(static_cast<std::uint16_t>(type)), flags_(flags) {}

void Request::append_bytes(std::span<const std::byte> bytes) {
  payload_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  payload_.resize(NLMSG_ALIGN(payload_.size()));
}

void Request::put_bytes(int attribute, std::string_view bytes) {
  append(attribute_header(attribute, bytes.size()));
  append_bytes(std::as_bytes(std::span(bytes)));
}

void Request::put_text(int attribute, const std::string& text) {
  put_bytes(attribute, {text.c_str(), text.size() + 1});
}

void Request::nest(int attribute, const std::function<void()>& fill) {
  const std::size_t start = payload_.size();
  append(nlattr{});
  fill();
  const nlattr header =
      attribute_header(attribute | NLA_F_NESTED, payload_.size() - start - sizeof(nlattr));
  std::memcpy(&payload_[start], &header, sizeof header);
}

std::string Request::encode(int more_flags) const {
  const nlmsghdr header{.nlmsg_len = static_cast<std::uint32_t>(NLMSG_LENGTH(payload_.size())),
                        .nlmsg_type = type_,
                        .nlmsg_flags = static_cast<std::uint16_t>(flags_ | more_flags)};
  return std::string(reinterpret_cast<const char*>(&header), sizeof header) + payload_;
}

std::optional<std::string_view> find_attribute(std::string_view attributes, int type) {
  std::optional<std::string_view> found;
  for_each_frame(attributes, &nlattr::nla_len, [&](const nlattr& header, std::string_view payload) {
    if (!found && (header.nla_type & NLA_TYPE_MASK) == type) {
      found = payload;
    }
  });
  return found;
}

std::vector<std::string_view> list_attributes(std::string_view attributes) {
  std::vector<std::string_view> payloads;
  for_each_frame(
      attributes, &nlattr::nla_len,
      [&](const nlattr& /*header*/, std::string_view payload) { payloads.push_back(payload); });
  return payloads;
}

Netlink::Netlink() : Netlink(NETLINK_ROUTE) {}

Netlink::Netlink(int protocol)
    : socket_(check(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, protocol),
                    "open a netlink socket")) {}

void Netlink::send(const Request& request, std::string_view operation, const Reader& reader) const {
  exchange(request.encode(NLM_F_REQUEST | NLM_F_ACK), operation, reader);
}

void Netlink::send_together(std::span<const Request> requests, std::string_view operation) const {
  std::string datagram;
  for (const Request& request : requests) {
    datagram += request.encode(NLM_F_REQUEST);
  }
  exchange(datagram, operation, {});
}

void Netlink::exchange(std::string_view datagram, std::string_view operation,
                       const Reader& reader) const {
  // Without an address, the kernel would also check the rights of the socket's opener.
  const sockaddr_nl kernel{.nl_family = AF_NETLINK};
  check(::sendto(fd().get(), datagram.data(), datagram.size(), 0,
                 reinterpret_cast<const sockaddr*>(&kernel), sizeof kernel),
        "{}", operation);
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
  return check(find_interface_index(fd(), interface), "find {}", interface);
}

bool Netlink::has_interface(const std::string& name) const {
  return find_interface_index(fd(), name) >= 0;
}

}  // namespace hutch::netns
