#include "netns/gateway/http/forwarding.hpp"
#include "netns/gateway/http/websocket.hpp"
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
  forward_request(request, request.head(), {}, [&](std::string_view piece) { sent += piece; });
  return sent;
}

std::string body_of(std::string_view bytes, Reader::Expect expect) {
  MemoryStream stream(bytes);
  std::string body;
  Reader(stream, expect).read_body([&](std::string_view piece) { body += piece; });
  require(stream.read().empty(), "what we write is one message");
  return body;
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
    forward_response(response, masks, false, [&](std::string_view piece) {
      if (client.output.size() > 1 << 20) {
        throw Error(ErrorCode::failed, "that is enough");
      }
      client.write(piece);
    });
  });
  require(!is_response ||
              body_of(client.output, Reader::Expect::response).find("secret") == std::string::npos,
          "no body shows a secret");

  MemoryStream frames(bytes);
  accepts([&] { pump_masked_frames(frames, client, masks); });
}

}  // namespace
}  // namespace hutch::fuzz

HUTCH_FUZZ(hutch::fuzz::check_messages)
