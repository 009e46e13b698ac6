#include "runtime/docker/http_connection.hpp"

#include <sys/socket.h>

#include <array>
#include <limits>

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/docker/response.hpp"
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/chunk_encode.hpp>
#include <boost/beast/http/fields.hpp>
#include <boost/version.hpp>

namespace hutch::docker {
namespace {

namespace beast = boost::beast;
using Code = beast::error_code;
using Text = beast::string_view;

constexpr std::size_t most_headers = 256;

[[noreturn]] void refuse_http(std::string_view reason) {
  fail(ErrorCode::invalid_argument, "malformed HTTP: {}", reason);
}

[[noreturn]] void refuse_large_head() {
  throw StatusError(431, fmt::format("a request's head can have {} and {} headers",
                                     format_size(largest_head), most_headers));
}

}  // namespace

class HttpConnection::Parser final : public beast::http::basic_parser<true> {
 public:
  Parser() {
    header_limit(largest_head);
    body_limit(std::numeric_limits<std::uint64_t>::max());
  }

  /// Returns how many bytes it used, which is none if it needs more. It stops after each piece.
  std::size_t feed(std::string_view bytes) {
    Code code;
    const std::size_t used = put(boost::asio::const_buffer(bytes.data(), bytes.size()), code);
    if (code == beast::http::error::header_limit) {
      refuse_large_head();
    }
    if (code && code != beast::http::error::need_more) {
      refuse_http(code.message());
    }
    return used;
  }

  std::string method;
  std::string target;
  bool is_http_1_1 = false;
  Fields headers;
  /// The part of the body that the last call of `feed` found.
  std::string_view piece;

 private:
  void on_request_impl(beast::http::verb /*verb*/, Text name, Text path, int version,
                       Code& /*code*/) override {
    method = std::string(name);
    target = std::string(path);
    is_http_1_1 = version == 11;
  }

  void on_field_impl(beast::http::field known, Text name, Text value, Code& /*code*/) override {
    if (headers.size() == most_headers) {
      refuse_large_head();
    }
    // Beast would take such a request for one without a body.
    if (known == beast::http::field::transfer_encoding && !beast::iequals(value, "chunked")) {
      refuse_http("a transfer coding other than chunked");
    }
    headers.emplace_back(name, value);
  }

#if BOOST_VERSION >= 109000
  void on_trailer_field_impl(beast::http::field /*field*/, Text /*name*/, Text /*value*/,
                             Code& /*code*/) override {}
#endif

  std::size_t on_body_impl(Text data, Code& /*code*/) override {
    piece = {data.data(), data.size()};
    return data.size();
  }

  std::size_t on_chunk_body_impl(std::uint64_t /*left*/, Text data, Code& code) override {
    return on_body_impl(data, code);
  }

  void on_response_impl(int /*status*/, Text /*reason*/, int /*version*/, Code& /*code*/) override {
  }
  void on_header_impl(Code& /*code*/) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*length*/,
                         Code& /*code*/) override {}
  void on_chunk_header_impl(std::uint64_t /*size*/, Text /*extensions*/, Code& /*code*/) override {}
  void on_finish_impl(Code& /*code*/) override {}
};

HttpConnection::HttpConnection(BorrowedFd socket) : socket_(socket) {}

HttpConnection::~HttpConnection() = default;

bool HttpConnection::advance(Timeout timeout) {
  const std::string_view unread = std::string_view(buffer_).substr(used_);
  if (const std::size_t count = unread.empty() ? 0 : parser_->feed(unread); count > 0) {
    used_ += count;
    return true;
  }
  // This also bounds the line before a chunk, and the trailers.
  if (unread.size() > largest_head) {
    refuse_large_head();
  }
  // A client that has hung up may have left a whole request, so this wait comes first.
  if (pollfd more{socket_.get(), POLLIN}; !wait_for_any({&more, 1}, std::chrono::milliseconds(0)) &&
                                          !wait_interruptibly({&more, 1}, timeout)) {
    throw StatusError(408, fmt::format("the request stalled for {} s", request_timeout.count()));
  }
  buffer_.erase(0, std::exchange(used_, 0));
  const std::size_t kept = buffer_.size();
  buffer_.resize(kept + (parser_->is_header_done() ? 64 << 10 : 4 << 10));
  const std::size_t count = read_some(socket_, std::span(buffer_).subspan(kept));
  buffer_.resize(kept + count);
  return count > 0;
}

std::optional<Request> HttpConnection::read_request() {
  using std::chrono::milliseconds;
  parser_ = std::make_unique<Parser>();
  is_head_ = keeps_alive_ = takes_chunks_ = wants_upgrade_ = awaits_continue_ = false;
  is_broken_ = true;
  const auto deadline = std::chrono::steady_clock::now() + request_timeout;
  while (!parser_->is_header_done()) {
    if (!advance(std::chrono::ceil<milliseconds>(deadline - std::chrono::steady_clock::now()))) {
      return std::nullopt;
    }
  }
  is_head_ = parser_->method == "HEAD";
  Request request(parser_->method, parser_->target, std::exchange(parser_->headers, {}),
                  [this] { return read_body({}); });
  is_broken_ = false;
  keeps_alive_ = parser_->is_http_1_1 && parser_->keep_alive();
  takes_chunks_ = parser_->is_http_1_1;
  wants_upgrade_ = !request.header("Upgrade").empty();
  awaits_continue_ = !parser_->is_done() && to_lower(request.header("Expect")) == "100-continue";
  return request;
}

void HttpConnection::invite_body() {
  if (awaits_continue_) {
    awaits_continue_ = false;
    send_all(socket_, "HTTP/1.1 100 Continue\r\n\r\n");
  }
}

std::string_view HttpConnection::read_body(Timeout timeout) {
  invite_body();
  try {
    for (parser_->piece = {}; parser_->piece.empty() && !parser_->is_done();) {
      if (!advance(timeout)) {
        refuse_http("the connection ended in the middle of the body");
      }
    }
  } catch (const Error& error) {
    is_broken_ = error.error_number() != ECANCELED;
    throw;
  }
  return parser_->piece;
}

void HttpConnection::skip_body() {
  while (!read_body(request_timeout).empty()) {
  }
}

std::string HttpConnection::serialize_head(int status, const Fields& headers,
                                           std::size_t length) const {
  beast::http::fields fields;
  for (const auto& [name, value] : headers) {
    fields.insert(name, value);
  }
  if (status == 101) {
    fields.set("Connection", "Upgrade");
    fields.set("Upgrade", "tcp");
  } else if (!keeps_alive_ || framing_ == Framing::close) {
    fields.set("Connection", "close");
  }
  if (framing_ == Framing::chunks) {
    fields.set("Transfer-Encoding", "chunked");
  } else if (framing_ == Framing::length && status != 204 && status != 304) {
    fields.set("Content-Length", std::to_string(length));
  }
  return beast::buffers_to_string(beast::http::fields::writer(fields, 11, status).get());
}

void HttpConnection::send_whole(int status, const Fields& headers, std::string_view body) {
  framing_ = Framing::length;
  send_all(
      socket_,
      serialize_head(status, headers, body.size()).append(is_head_ ? std::string_view() : body));
}

void HttpConnection::begin_stream(const Fields& headers) {
  invite_body();
  framing_ = takes_chunks_ ? Framing::chunks : Framing::close;
  send_all(socket_, serialize_head(200, headers));
}

void HttpConnection::send_piece(std::string_view data) {
  if (data.empty() || is_head_) {
    return;
  }
  if (framing_ == Framing::chunks) {
    const boost::asio::const_buffer piece(data.data(), data.size());
    send_all(socket_, beast::buffers_to_string(beast::http::make_chunk(piece)));
  } else {
    send_all(socket_, data);
  }
}

std::string HttpConnection::take_over(const Fields& headers) {
  // dockerode announces chunks and then sends its stdin bare, so only a body of known length ends.
  if (!parser_->chunked()) {
    skip_body();
  }
  framing_ = Framing::close;
  send_all(socket_, serialize_head(wants_upgrade_ ? 101 : 200, headers));
  return buffer_.substr(std::exchange(used_, buffer_.size()));
}

bool HttpConnection::finish() {
  if (framing_ == Framing::chunks && !is_head_) {
    send_all(socket_, beast::buffers_to_string(beast::http::make_chunk_last()));
  }
  if (framing_ != Framing::close && !awaits_continue_ && !is_broken_) {
    // Some clients read no answer until they have sent all.
    skip_body();
    if (keeps_alive_) {
      return true;
    }
  }
  // If the socket is closed with bytes unread, the client gets a reset in place of a clean end.
  ::shutdown(socket_.get(), SHUT_RDWR);
  for (std::array<char, 4096> unwanted; read_some(socket_, unwanted) > 0;) {
  }
  return false;
}

}  // namespace hutch::docker
