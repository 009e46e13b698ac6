#include "netns/gateway/http/reader.hpp"

#include <limits>

#include "base/error.hpp"
#include "base/text.hpp"
#include <boost/beast/http/basic_parser.hpp>
#include <boost/version.hpp>

namespace hutch::netns::http {
namespace {

namespace beast = boost::beast;
using Code = beast::error_code;
using Text = beast::string_view;

/// This also limits the line before a chunk, and the trailers.
constexpr std::uint32_t longest_head = 128 << 10;

[[noreturn]] void refuse(std::string_view reason) {
  fail(ErrorCode::invalid_argument, "malformed HTTP: {}", reason);
}

/// Repairs bare line feeds and a missing reason phrase, which clients accept but Beast refuses.
void tidy_response_head(Stream& stream) {
  std::string bytes;
  std::size_t end = std::string::npos;
  while (end == std::string::npos) {
    const std::string more = stream.read();
    if (more.empty() || bytes.size() > longest_head) {
      refuse("the head of a response has no end");
    }
    bytes += more;
    end = std::min(bytes.find("\n\n"), bytes.find("\n\r\n"));
  }
  std::string head;
  for (std::string_view line : split(std::string_view(bytes).substr(0, end), '\n')) {
    line.remove_suffix(line.ends_with('\r') ? 1 : 0);
    const bool lacks_reason =
        head.empty() && line.size() == std::string_view("HTTP/1.1 200").size();
    head.append(line).append(lacks_reason ? " \r\n" : "\r\n");
  }
  stream.unread(head + "\r\n" + bytes.substr(bytes.find('\n', end + 1) + 1));
}

}  // namespace

class Reader::Parser {
 public:
  virtual ~Parser() = default;
  /// Returns how many bytes it used, which is none if it needs more.
  virtual std::size_t feed(std::string_view bytes) = 0;
  virtual void feed_end() = 0;
  [[nodiscard]] virtual bool has_head() const = 0;
  [[nodiscard]] virtual bool has_all() const = 0;

  const Sink* sink = nullptr;
};

template <bool is_request>
class Reader::ParserOf final : public Parser, beast::http::basic_parser<is_request> {
 public:
  ParserOf(Head& head, bool without_body) : head_(head) {
    this->header_limit(longest_head);
    this->body_limit(std::numeric_limits<std::uint64_t>::max());
    this->skip(without_body);
  }

  std::size_t feed(std::string_view bytes) override {
    Code code;
    const std::size_t used = this->put(boost::asio::const_buffer(bytes.data(), bytes.size()), code);
    if (code && code != beast::http::error::need_more) {
      refuse(code.message());
    }
    return used;
  }

  void feed_end() override {
    if (!has_head() || head_.framing != Framing::close) {
      fail(ErrorCode::failed, "the connection ended in the middle of an HTTP message");
    }
    Code code;
    this->put_eof(code);
  }

  [[nodiscard]] bool has_head() const override { return this->is_header_done(); }
  [[nodiscard]] bool has_all() const override { return this->is_done(); }

 private:
  void on_request_impl(beast::http::verb /*verb*/, Text method, Text target, int version,
                       Code& /*code*/) override {
    head_ = {
        .method = std::string(method), .target = std::string(target), .is_http_1_0 = version == 10};
  }

  void on_response_impl(int status, Text reason, int version, Code& /*code*/) override {
    if (status < 100) {
      refuse("a status below 100");
    }
    head_ = {.status = static_cast<unsigned>(status),
             .reason = std::string(reason),
             .is_http_1_0 = version == 10};
  }

  void on_field_impl(beast::http::field /*field*/, Text name, Text value, Code& /*code*/) override {
    if (!is_past_head_) {
      head_.fields.push_back({std::string(name), std::string(value)});
    }
  }

#if BOOST_VERSION >= 109000
  void on_trailer_field_impl(beast::http::field /*field*/, Text /*name*/, Text /*value*/,
                             Code& /*code*/) override {}
#endif

  void on_header_impl(Code& /*code*/) override {
    is_past_head_ = true;
    // The next parser might disagree about where such a body ends, which allows request smuggling.
    const std::vector<std::string> codings = head_.items_of("transfer-encoding");
    if (!codings.empty() && codings != std::vector<std::string>{"chunked"}) {
      refuse("a transfer coding other than chunked");
    }
    if (this->is_done()) {
      return;
    }
    head_.erase("transfer-encoding");
    head_.erase("content-length");
    head_.length = this->content_length().value_or(0);
    head_.framing = head_.length > 0 ? Framing::length : Framing::close;
    if (this->chunked()) {
      head_.framing = Framing::chunks;
    }
  }

  std::size_t on_body_impl(Text piece, Code& /*code*/) override {
    if (!piece.empty()) {
      (*sink)({piece.data(), piece.size()});
    }
    return piece.size();
  }

  std::size_t on_chunk_body_impl(std::uint64_t /*left*/, Text piece, Code& code) override {
    return on_body_impl(piece, code);
  }

  void on_body_init_impl(const boost::optional<std::uint64_t>& /*length*/,
                         Code& /*code*/) override {}
  void on_chunk_header_impl(std::uint64_t /*size*/, Text /*extensions*/, Code& /*code*/) override {}
  void on_finish_impl(Code& /*code*/) override {}

  Head& head_;
  bool is_past_head_ = false;
};

Reader::Reader(Stream& stream, Expect expect) : stream_(stream) {
  if (expect == Expect::request) {
    parser_ = std::make_unique<ParserOf<true>>(head_, false);
  } else {
    tidy_response_head(stream);
    parser_ = std::make_unique<ParserOf<false>>(head_, expect == Expect::response_without_body);
  }
  while (!parser_->has_head()) {
    advance();
  }
}

Reader::~Reader() = default;

Fields Reader::read_body(const Sink& sink) {
  parser_->sink = &sink;
  while (!parser_->has_all()) {
    advance();
  }
  return {};
}

void Reader::advance() {
  std::string bytes;
  std::size_t used = 0;
  while (used == 0) {
    if (bytes.size() > longest_head) {
      refuse("a line is too long");
    }
    const std::string more = stream_.read();
    if (more.empty()) {
      return parser_->feed_end();
    }
    used = parser_->feed(bytes += more);
  }
  stream_.unread(std::string_view(bytes).substr(used));
}

bool has_message(Stream& stream) {
  // Some peers end a body with a line break that they did not count.
  for (std::string bytes = stream.read(); !bytes.empty(); bytes = stream.read()) {
    if (const std::size_t start = bytes.find_first_not_of("\r\n"); start != std::string::npos) {
      stream.unread(std::string_view(bytes).substr(start));
      return true;
    }
  }
  return false;
}

}  // namespace hutch::netns::http
