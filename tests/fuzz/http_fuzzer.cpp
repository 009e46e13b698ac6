#include "netns/gateway/http/forwarding.hpp"
#include "netns/gateway/http/grpc.hpp"
#include "netns/gateway/http/reader.hpp"
#include "netns/gateway/http/relay.hpp"
#include "netns/gateway/http/writer.hpp"
#include "netns/gateway/proxy_tunnel.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "tests/support/memory_stream.hpp"

namespace hutch::fuzz {
namespace {

using namespace netns::http;
using test::MemoryStream;

std::string pass_request(std::string_view bytes) {
  MemoryStream client(bytes, 61);
  std::string sent;
  Reader request(client, Reader::Expect::request);
  Writer writer([&](std::string_view piece) { sent += piece; });
  forward_request(request, request.head(), {}, writer);
  return sent;
}

std::string body_of(std::string_view bytes, Reader::Expect expect) {
  MemoryStream stream(bytes);
  std::string body;
  Reader(stream, expect).read_body([&](std::string_view piece) { body += piece; });
  require(stream.read().empty(), "what we write is one message");
  return body;
}

bool shows_secret(std::string_view response) {
  MemoryStream stream(response);
  const Head head = Reader(stream, Reader::Expect::response).head();
  // The bytes of a compressed body, or those around a gRPC message, may spell anything.
  return head.values_of("content-encoding").empty() && !is_grpc(head) &&
         body_of(response, Reader::Expect::response).find("secret") != std::string::npos;
}

void check_messages(std::string_view bytes) {
  if (std::string sent; accepts([&] { sent = pass_request(bytes); })) {
    (void)body_of(sent, Reader::Expect::request);
  }

  const Replacements masks = {{"secret", "#"}};
  MemoryStream client;
  const bool is_response = accepts([&] {
    MemoryStream server(bytes, 5);
    Reader response(server, Reader::Expect::response);
    Writer writer([&](std::string_view piece) {
      if (client.output.size() > 1 << 20) {
        throw Error(ErrorCode::failed, "that is enough");
      }
      client.write(piece);
    });
    forward_response(response, {.masks = masks}, writer);
  });
  require(!is_response || !shows_secret(client.output), "no body shows a secret");

  accepts([&] {
    require(!holds_any(replace_in_protobuf(bytes, masks), masks), "no message shows a secret");
  });
  accepts([&] { GrpcReplacer({}, masks).feed(bytes, [](std::string_view /*piece*/) {}); });

  MemoryStream waiter(bytes);
  MemoryStream proxy(bytes);
  accepts([&] { open_socks_tunnel(waiter, proxy, "user:password"); });

  MemoryStream frames(bytes);
  accepts([&] { pump_masked_frames(frames, client, masks); });
}

}  // namespace
}  // namespace hutch::fuzz

HUTCH_FUZZ(hutch::fuzz::check_messages)
