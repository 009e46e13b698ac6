#include "netns/gateway/proxy_tunnel.hpp"

#include <arpa/inet.h>

#include <array>

#include "base/text.hpp"
#include "netns/gateway/http/forwarding.hpp"
#include "netns/gateway/http/reader.hpp"
#include "netns/gateway/http/writer.hpp"
#include "netns/wire.hpp"

namespace hutch::netns {
namespace {

using namespace std::string_view_literals;

namespace socks {
constexpr std::string_view version = "\5";
constexpr std::string_view offer_of_login = "\5\2\0\2"sv;
constexpr std::string_view chose_nothing = "\5\0"sv;
constexpr std::string_view chose_login = "\5\2";
constexpr std::string_view login_version = "\1";
constexpr std::string_view command_not_supported = "\5\7\0\1\0\0\0\0\0\0"sv;
constexpr char connect = 1;
constexpr char ipv4 = 1;
constexpr char name = 3;
}  // namespace socks

/// Reads a length byte and that many more, and returns them all.
std::string read_counted(Stream& stream) {
  const std::string length = stream.read_exactly(1);
  return length + stream.read_exactly(WireReader(length).number(1));
}

std::string counted(std::string_view text) {
  if (text.size() > UINT8_MAX) {
    fail(ErrorCode::invalid_argument, "SOCKS takes no user or password of more than 255 bytes");
  }
  return wire_number(text.size(), 1).append(text);
}

void log_in(Stream& proxy, const std::string& login) {
  const auto [user, password] = cut(login, ':');
  proxy.write(std::string(socks::login_version) + counted(user) + counted(password.value_or("")));
  if (proxy.read_exactly(2)[1] != 0) {
    fail(ErrorCode::failed, "the SOCKS proxy refused the host's user and password");
  }
}

/// A request for a tunnel, or the answer, which has the same form.
struct SocksMessage {
  std::string head;
  std::string address;
  std::string port;

  static SocksMessage read(Stream& from) {
    SocksMessage message{.head = from.read_exactly(4)};
    const std::size_t size = message.type() == socks::ipv4 ? sizeof(in_addr) : sizeof(in6_addr);
    message.address = message.type() == socks::name ? read_counted(from) : from.read_exactly(size);
    message.port = from.read_exactly(2);
    return message;
  }

  [[nodiscard]] std::string bytes() const { return head + address + port; }
  [[nodiscard]] char type() const { return head.back(); }
  [[nodiscard]] bool asks_to_connect() const { return head[1] == socks::connect; }
  [[nodiscard]] bool reports_success() const { return head[1] == 0; }

  [[nodiscard]] Target target() const {
    const std::string host =
        type() == socks::name ? address.substr(1) : Ip::from_bytes(address).text();
    return parse_target(host, static_cast<std::uint16_t>(WireReader(port).number(2)));
  }
};

}  // namespace

std::optional<Target> open_http_tunnel(Stream& client, Stream& proxy, const std::string& login) {
  http::Head request = http::Reader(client, http::Reader::Expect::request).head();
  const Target target = parse_target(request.target, 443);
  http::Masking masking;
  http::add_proxy_login(login, request, masking.masks);
  proxy.write(request.text());

  http::Reader response(proxy, http::Reader::Expect::response_without_body);
  if (const unsigned status = response.head().status; status / 100 != 2) {
    // The proxy's error page might repeat the request and its password, so it is dropped.
    client.write(http::Head{.status = status, .framing = http::Framing::length}.text());
    fail(ErrorCode::failed, "the proxy answered with status {}", status);
  }
  http::Writer writer([&](std::string_view bytes) { client.write(bytes); });
  forward_response(response, masking, writer);
  return target;
}

std::optional<Target> open_socks_tunnel(Stream& client, Stream& proxy, const std::string& login) {
  if (!client.starts_with(socks::version)) {
    return std::nullopt;
  }
  std::string offer = client.read_exactly(1);
  offer += read_counted(client);
  proxy.write(login.empty() ? offer : socks::offer_of_login);
  std::string choice = proxy.read_exactly(2);
  if (choice == socks::chose_login && !login.empty()) {
    log_in(proxy, login);
    choice = socks::chose_nothing;
  }
  client.write(choice);
  if (choice != socks::chose_nothing) {
    return std::nullopt;
  }
  const SocksMessage request = SocksMessage::read(client);
  // After any other command the peer is not the target, and must not get the target's secrets.
  if (!request.asks_to_connect()) {
    client.write(socks::command_not_supported);
    fail(ErrorCode::unsupported, "a build may ask its SOCKS proxy only to connect");
  }
  const Target target = request.target();
  proxy.write(request.bytes());
  const SocksMessage answer = SocksMessage::read(proxy);
  client.write(answer.bytes());
  return answer.reports_success() ? std::optional(target) : std::nullopt;
}

}  // namespace hutch::netns
