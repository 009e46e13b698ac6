#include "netns/gateway/http/writer.hpp"

#include <utility>

#include "base/error.hpp"

namespace hutch::netns::http {

void Writer::begin(Head head) {
  if (head.framing == Framing::chunks && (head.is_http_1_0 || peer_is_http_1_0_)) {
    if (head.status == 0) {
      fail(ErrorCode::invalid_argument, "such a body needs HTTP/1.1");
    }
    head.framing = Framing::close;
  }
  if (head.framing == Framing::close) {
    head.set("Connection", "close");
  }
  framing_ = head.framing;
  if (is_body_at_hand_ && framing_ == Framing::length) {
    held_head_ = head.text();
  } else {
    peer_(head.text());
  }
}

void Writer::write(std::string_view piece) {
  if (!held_head_.empty()) {
    peer_(std::exchange(held_head_, {}).append(piece));
  } else if (!piece.empty()) {
    framing_ == Framing::chunks ? peer_(fmt::format("{:x}\r\n{}\r\n", piece.size(), piece))
                                : peer_(piece);
  }
}

void Writer::end(const Fields& /*trailers*/) {
  write({});
  if (framing_ == Framing::chunks) {
    peer_("0\r\n\r\n");
  }
}

}  // namespace hutch::netns::http
