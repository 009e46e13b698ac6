#include "netns/gateway/http/http2_stream.hpp"

#include <nghttp2/nghttp2.h>

#include <utility>

#include "base/text.hpp"
#include "netns/gateway/http/http2_session.hpp"

namespace hutch::netns::http {
namespace {

bool is_interim(const Head& head) {
  return head.status != 0 && head.status < first_final_status;
}

/// libnghttp2 has checked the block, and puts its pseudo-headers first.
Head parse_head(const Fields& block) {
  Head head;
  for (const auto& [name, value] : block) {
    if (name == ":method") {
      head.method = value;
    } else if (name == ":path") {
      head.target = value;
    } else if (name == ":status") {
      head.status = parse_integer<unsigned>(value).value_or(0);
    } else if (name == ":authority" || name == "host") {
      if (head.values_of("host") != std::vector{value}) {
        head.fields.push_back({"host", value});
      }
    } else if (!name.starts_with(':')) {
      head.fields.push_back({name, value});
    }
  }
  return head;
}

void expect_body(Head& head) {
  const auto length = parse_integer<std::uint64_t>(join(head.values_of("content-length"), ","));
  head.erase("content-length");
  head.framing = length ? Framing::length : Framing::chunks;
  head.length = length.value_or(0);
}

Fields header_block_of(Head head, bool tls) {
  Fields block = {{":status", std::to_string(head.status)}};
  if (head.status == 0) {
    block = {{":method", head.method},
             {":scheme", tls ? "https" : "http"},
             {":authority", head.values_of("host").at(0)},
             {":path", head.target}};
    head.erase("host");
  }
  block.insert(block.end(), head.fields.begin(), head.fields.end());
  if (head.framing == Framing::length) {
    block.push_back({"content-length", std::to_string(head.length)});
  }
  return block;
}

}  // namespace

void Http2Stream::take_header_block(bool is_last) {
  Fields block = std::exchange(header_block_, {});
  header_block_size_ = 0;
  if (has_final_head_) {
    input_trailers_ = std::move(block);
    return;
  }
  Head& head = heads_.emplace_back(parse_head(block));
  has_final_head_ = !is_interim(head);
  constexpr unsigned not_modified = 304;
  if (has_final_head_ && !is_last && !asked_for_head_only_ && head.status != not_modified) {
    expect_body(head);
  }
}

void Http2Stream::close(std::optional<std::uint32_t> code) {
  if (closed_) {
    return;
  }
  closed_.emplace(code);
  changed_.notify_all();
  if (const auto action = std::exchange(on_cancel_, {});
      action && !(has_received_all_ && has_sent_all_)) {
    action();
  }
}

void Http2Stream::send_reset(std::uint32_t code) {
  if (!closed_ && id_ != 0) {
    nghttp2_submit_rst_stream(session_.session_, NGHTTP2_FLAG_NONE, id_, code);
    session_.has_output_.notify_one();
  }
  close(code);
}

void Http2Stream::require_open() const {
  if (closed_) {
    throw StreamClosed(closed_->code);
  }
}

void Http2Stream::await_head() {
  std::unique_lock lock(session_.mutex_);
  changed_.wait(lock, [this] { return !heads_.empty() || closed_; });
  if (heads_.empty()) {
    require_open();
  }
  head_ = std::move(heads_.front());
  heads_.pop_front();
}

Fields Http2Stream::read_body(const Sink& sink) {
  while (head_.framing != Framing::no_body) {
    std::unique_lock lock(session_.mutex_);
    changed_.wait(lock, [this] { return !input_.empty() || has_received_all_ || closed_; });
    if (input_.empty() && has_received_all_) {
      return input_trailers_;
    }
    if (input_.empty()) {
      require_open();
    }
    const std::string piece = input_.substr(0, Http2Session::largest_write);
    input_.erase(0, piece.size());
    nghttp2_session_consume(session_.session_, id_, piece.size());
    session_.has_output_.notify_one();
    lock.unlock();
    sink(piece);
  }
  return {};
}

void Http2Stream::discard_input() {
  const std::lock_guard lock(session_.mutex_);
  discards_input_ = true;
  if (!input_.empty()) {
    nghttp2_session_consume(session_.session_, id_, std::exchange(input_, {}).size());
    session_.has_output_.notify_one();
  }
}

void Http2Stream::begin(Head head) {
  const bool is_final = !is_interim(head);
  const bool has_body = head.framing != Framing::no_body;
  const bool is_head = head.method == "HEAD";
  Fields block = header_block_of(std::move(head), session_.tls_);

  const std::lock_guard lock(session_.mutex_);
  if (!session_.has_room_for_head()) {
    send_reset(id_ == 0 ? NGHTTP2_REFUSED_STREAM : NGHTTP2_INTERNAL_ERROR);
  }
  require_open();
  session_.submit_head(*this, std::move(block), is_final, has_body);
  asked_for_head_only_ = is_head;
  has_begun_ = is_final;
}

void Http2Stream::write(std::string_view piece) {
  if (piece.empty()) {
    return;
  }
  std::unique_lock lock(session_.mutex_);
  changed_.wait(lock, [this] { return output_.size() < Http2Session::largest_write || closed_; });
  require_open();
  output_ += piece;
  nghttp2_session_resume_data(session_.session_, id_);
  session_.has_output_.notify_one();
}

void Http2Stream::end(const Fields& trailers) {
  const std::lock_guard lock(session_.mutex_);
  if (has_begun_ && !closed_) {
    output_trailers_ = trailers;
    nghttp2_session_resume_data(session_.session_, id_);
    session_.has_output_.notify_one();
  }
}

void Http2Stream::reset(std::uint32_t code) {
  const std::lock_guard lock(session_.mutex_);
  send_reset(code);
}

void Http2Stream::await_close() {
  std::unique_lock lock(session_.mutex_);
  changed_.wait(lock, [this] { return closed_.has_value(); });
}

void Http2Stream::stop_request() {
  std::unique_lock lock(session_.mutex_);
  changed_.wait(lock, [this] { return has_sent_all_ || closed_; });
  send_reset(NGHTTP2_NO_ERROR);
}

void Http2Stream::on_cancel(std::function<void()> action) {
  const std::lock_guard lock(session_.mutex_);
  require_open();
  on_cancel_ = std::move(action);
}

}  // namespace hutch::netns::http
