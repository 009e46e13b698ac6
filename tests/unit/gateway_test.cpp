#include "netns/gateway/dns_message.hpp"
#include "netns/gateway/host_resolver.hpp"
#include "netns/gateway/http/reader.hpp"
#include "netns/gateway/http/replacer.hpp"
#include "netns/gateway/name_table.hpp"
#include "netns/gateway/protocol_detection.hpp"
#include "netns/kernel/sockets.hpp"
#include "netns/relay/tunnel.hpp"
#include "netns/wire.hpp"
#include "tests/support/memory_stream.hpp"
#include "tests/unit/refusal.hpp"

namespace hutch::test {
namespace {

using namespace netns;
using namespace std::string_literals;
using Kind = DetectedProtocol::Kind;

std::string counted(const std::string& bytes, std::size_t width) {
  return wire_number(bytes.size(), width) + bytes;
}

std::string server_name(const std::string& name) {
  return "\0\0"s + counted(counted("\0"s + counted(name, 2), 2), 2);
}

std::string hello(const std::string& extensions, std::size_t record_size = 1000) {
  const std::string message =
      "\1" +
      counted("\3\3" + std::string(32, 'r') + "\0\0\2\x13\1\1\0"s + counted(extensions, 2), 3);
  std::string records;
  for (std::size_t at = 0; at < message.size(); at += record_size) {
    records += "\x16\3\1" + counted(message.substr(at, record_size), 2);
  }
  return records;
}

std::string question(const std::string& labels) {
  return "id\1\0\0\1\0\0\0\0\0\0"s + labels + "\0\0\1\0\1"s;
}

TEST(DetectedProtocol, FindsTheServersNameHoweverTheHelloIsCut) {
  for (const std::size_t record_size : {1, 7, 1000}) {
    const std::string bytes = hello(server_name("Example.com"), record_size);
    EXPECT_EQ(detect_protocol(bytes).server_name, "example.com");
    for (std::size_t size = 0; size < bytes.size(); ++size) {
      ASSERT_EQ(detect_protocol(bytes.substr(0, size)).kind, Kind::undecided) << size;
    }
  }
}

TEST(DetectedProtocol, RefusesAHelloThatAServerCouldReadOtherwise) {
  const std::string warning = "\x15\3\1\0\2\1\x5a"s;
  for (const std::string& bytes :
       {hello(server_name("a.com") + server_name("b.com")), hello(server_name("a.com\0b.com"s)),
        warning + hello(server_name("b.com")), std::string(detection_limit, 'G')}) {
    EXPECT_EQ(detect_protocol(bytes).kind, Kind::malformed);
  }
}

TEST(DetectedProtocol, NoRequestPassesForAnotherProtocol) {
  for (const char* request :
       {"\r\n\r\nGET / HTTP/1.1\r\n", "get\t/\x80 http/1.1\n", "SSH-2.0 / HTTP/1.1\r\n"}) {
    EXPECT_EQ(detect_protocol(request).kind, Kind::http) << request;
  }
  EXPECT_EQ(detect_protocol("GET http://b.com/\r\n").kind, Kind::http);
  EXPECT_EQ(detect_protocol(hello(server_name("b.com")).replace(1, 1, "\2")).server_name, "b.com");
  EXPECT_EQ(detect_protocol("GET /a-long-path").kind, Kind::undecided);
  EXPECT_EQ(detect_protocol("SSH-2.0-OpenSSH_9.2 Debian\r\n").kind, Kind::ssh);
  EXPECT_EQ(detect_protocol("GET key\r\n").kind, Kind::other);
  EXPECT_EQ(detect_protocol("\0\0\0\x08"s).kind, Kind::other);
}

TEST(Dns, ReadsOnlyNamesThatAHostCanHave) {
  EXPECT_EQ(dns::parse_query(question("\1A\3com")).value().name, "a.com");
  EXPECT_EQ(dns::parse_query(question("\3x.a\3com")).value().name, std::nullopt);
  EXPECT_EQ(dns::parse_query(question("\2a\0\3com"s)).value().name, std::nullopt);
  EXPECT_FALSE(dns::parse_query(question("\xc0\x0c")));
}

TEST(NameTable, GivesTheOldestAddressAwayWhenAllAreTaken) {
  NameTable table;
  const Ip first = table.address_for("first");
  EXPECT_EQ(table.address_for("first"), first);
  EXPECT_EQ(table.name_at(first.plus(1)), std::nullopt);
  for (int count = 0; count < 65534; ++count) {
    table.address_for("n" + std::to_string(count));
  }
  EXPECT_EQ(table.name_at(first), "n65533");
  EXPECT_EQ(table.name_at(table.address_for("first")), "first");
}

TEST(AddressCache, KeepsAnswersForTheirLifetimeAndNoFailure) {
  std::uint8_t lookups = 0;
  const auto resolver = [&](const std::string& /*host*/, const NameServers& /*servers*/) {
    if (++lookups == 1) {
      fail(ErrorCode::failed, "no answer");
    }
    return std::vector{Ip(192, 0, 2, lookups)};
  };
  AddressCache lasting(std::chrono::hours(1), resolver);
  EXPECT_THROW(lasting.addresses_of("a.test", {}), Error);
  EXPECT_EQ(lasting.addresses_of("a.test", {}).at(0).text(), "192.0.2.2");
  EXPECT_EQ(lasting.addresses_of("b.test", {}).at(0).text(), "192.0.2.3");
  EXPECT_EQ(lasting.addresses_of("a.test", {"192.0.2.53"}).at(0).text(), "192.0.2.4");
  EXPECT_EQ(lasting.addresses_of("a.test", {}).at(0).text(), "192.0.2.2");

  AddressCache expired(std::chrono::seconds(0), resolver);
  EXPECT_EQ(expired.addresses_of("a.test", {}).at(0).text(), "192.0.2.5");
  EXPECT_EQ(expired.addresses_of("a.test", {}).at(0).text(), "192.0.2.6");
}

TEST(Replacer, GivesOneResultHoweverTheStreamIsCut) {
  const http::Replacements masks = {{"abab", "1"}, {"ababc", "2"}, {"cx", "3"}};
  const std::string text = "aababcx ababab cx aba";
  for (std::size_t size = 1; size <= text.size(); ++size) {
    http::Replacer replacer(masks);
    std::string result;
    for (std::size_t at = 0; at < text.size(); at += size) {
      result += replacer.feed(text.substr(at, size));
    }
    EXPECT_EQ(result + replacer.finish(), "a2x 1ab 3 aba") << size;
  }
  EXPECT_EQ(http::Replacer(masks).feed("data: ab\n"), "data: ab\n");
}

TEST(Replacer, HoldsBackARightGuessAndAWrongOneAlike) {
  for (const char* secret : {"sk-abcdef", "sk-abc def", "sk-abc\ndef"}) {
    const http::Replacements masks = {{secret, "#"}};
    EXPECT_EQ(http::Replacer(masks).feed("no page /sk-abc"),
              http::Replacer(masks).feed("no page /sk-abX"));
  }
}

TEST(HttpReader, ForgivesAResponseWhatClientsDo) {
  MemoryStream server("HTTP/1.1 200\nContent-Length: 3\n\na\n\nnext", 2);
  http::Reader response(server, http::Reader::Expect::response);
  std::string body;
  response.read_body([&](std::string_view piece) { body += piece; });
  EXPECT_EQ(response.head().text() + body, "HTTP/1.1 200 \r\nContent-Length: 3\r\n\r\na\n\n");
}

std::pair<Fd, Fd> connect_over_loopback() {
  const Fd listener = open_bound_socket({loopback_of(AF_INET), 0}, SOCK_STREAM);
  Fd dialled = open_socket(AF_INET);
  begin_connecting(dialled, SocketAddress::of(listener));
  wait_for(listener, POLLIN);
  return {std::move(dialled),
          Fd(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK))};
}

TEST(Tunnel, PassesOnAResetThatAWriteFindsFirst) {
  const auto [client, near_client] = connect_over_loopback();
  const auto [near_server, server] = connect_over_loopback();
  EventLoop loop;
  const Tunnel tunnel(loop, near_client, near_server, [] {});

  // The loop takes events in the order that they came.
  send_all(server, "reply");
  wait_for(near_server, POLLIN);
  reset_connection(client);
  wait_for(near_client, POLLIN);
  loop.run_until([&] { return tunnel.ended(); });

  wait_for(server, POLLIN);
  EXPECT_EQ(pending_error(server), ECONNRESET);
}

}  // namespace
}  // namespace hutch::test
