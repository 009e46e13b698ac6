#include "netns/gateway/http/forwarding.hpp"

#include <condition_variable>
#include <mutex>

#include "base/error.hpp"
#include "netns/gateway/http/decoder.hpp"

namespace hutch::netns::http {
namespace {

/// Many servers want a length, so a body up to this size is counted again. A larger one is chunked.
constexpr std::uint64_t largest_held_body = 16 << 20;

/// A share of the memory for held bodies, which is not charged to the sandbox.
class Allowance {
 public:
  explicit Allowance(std::uint64_t bytes) : bytes_(bytes) {
    std::unique_lock lock(mutex_);
    freed_.wait(lock, [&] { return in_use_ + bytes <= 4 * largest_held_body; });
    in_use_ += bytes;
  }
  Allowance(const Allowance&) = delete;
  Allowance& operator=(const Allowance&) = delete;
  ~Allowance() {
    const std::lock_guard lock(mutex_);
    in_use_ -= bytes_;
    freed_.notify_all();
  }

 private:
  static inline std::mutex mutex_;
  static inline std::condition_variable freed_;
  static inline std::uint64_t in_use_ = 0;
  std::uint64_t bytes_;
};

/// A placeholder is short and a value may be long, so this never has the whole result in memory.
void replace_in_slices(std::string_view text, Replacer& replacer, const Sink& sink) {
  constexpr std::size_t slice = 4 << 10;
  for (std::size_t start = 0; start < text.size(); start += slice) {
    sink(replacer.feed(text.substr(start, slice)));
  }
}

void send_counted(Reader& request, Head head, const Replacements& in_body, const Sink& server) {
  const Allowance allowance(head.length);
  std::string body;
  body.reserve(head.length);
  request.read_body([&](std::string_view piece) { body += piece; });

  const auto replay = [&](const Sink& sink) {
    Replacer replacer(in_body);
    replace_in_slices(body, replacer, sink);
    sink(replacer.finish());
  };
  head.length = 0;
  replay([&](std::string_view piece) { head.length += piece.size(); });
  server(head.text());
  replay(server);
}

void send_streamed(Reader& message, const Head& head, Decoder decoder,
                   const Replacements& replacements, const Sink& peer) {
  Replacer replacer(replacements);
  const Sink send = [&](std::string_view piece) {
    if (!piece.empty()) {
      peer(frame(head.framing, piece));
    }
  };
  const Sink replace = [&](std::string_view piece) { replace_in_slices(piece, replacer, send); };
  peer(head.text());
  message.read_body(
      [&](std::string_view piece) { decoder.feed(piece, replacements.empty() ? send : replace); });
  decoder.finish();
  send(replacer.finish());
  peer(frame(head.framing, ""));
}

}  // namespace

bool is_held_back(const Head& request, const Replacements& in_body) {
  return !in_body.empty() && request.framing == Framing::length &&
         request.length <= largest_held_body;
}

void forward_request(Reader& request, Head head, const Replacements& in_body, const Sink& server) {
  if (is_held_back(head, in_body)) {
    return send_counted(request, std::move(head), in_body, server);
  }
  if (!in_body.empty() && head.framing == Framing::length) {
    head.framing = Framing::chunks;
  }
  if (head.is_old && head.framing == Framing::chunks) {
    fail(ErrorCode::invalid_argument, "such a body needs HTTP/1.1");
  }
  send_streamed(request, head, Decoder({}), in_body, server);
}

bool forward_response(Reader& response, const Replacements& masks, bool client_is_old,
                      const Sink& client) {
  Head head = response.head();
  head.reason = replace_in(head.reason, masks);
  for (Head::Field& field : head.fields) {
    field = {replace_in(field.name, masks), replace_in(field.value, masks)};
  }
  std::vector<std::string> codings;
  if (!masks.empty() && head.framing != Framing::no_body) {
    codings = head.items_of("content-encoding");
    head.erase("content-encoding");
    if (head.framing == Framing::length) {
      head.framing = head.is_old || client_is_old ? Framing::close : Framing::chunks;
    }
  }
  if (head.framing == Framing::close) {
    head.set("Connection", "close");
  }
  send_streamed(response, head, Decoder(codings), masks, client);
  return head.framing != Framing::close;
}

}  // namespace hutch::netns::http
