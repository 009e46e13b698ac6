#include "netns/gateway/http/http2_session.hpp"

#include <nghttp2/nghttp2.h>
#include <sys/socket.h>

#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hutch::netns::http {
namespace {

using Role = Http2Session::Role;

// These bound what a peer can make us hold.
constexpr std::uint32_t most_streams = 100;
constexpr std::size_t largest_header_block = 128 << 10;
constexpr std::size_t most_unread_heads = 16;
constexpr std::size_t most_unsent_frames = 1000;
constexpr std::size_t largest_write = 64 << 10;
constexpr std::int32_t connection_window = 8 << 20;
/// Responses get the larger window, since the server may be far away.
constexpr std::uint32_t request_window = 64 << 10;
constexpr std::uint32_t response_window = 512 << 10;

long require(long result) {
  if (result < 0) {
    fail(ErrorCode::failed, "HTTP/2 failed: {}", nghttp2_strerror(static_cast<int>(result)));
  }
  return result;
}

bool is_interim(const Head& head) {
  return head.status != 0 && head.status < first_final_status;
}

std::string text_of(const std::uint8_t* bytes, std::size_t size) {
  return {bytes, bytes + size};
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

/// They point into `fields`. libnghttp2 copies them, and puts the names in lower case.
std::vector<nghttp2_nv> pairs_of(Fields& fields) {
  std::vector<nghttp2_nv> pairs;
  for (auto& [name, value] : fields) {
    pairs.push_back({reinterpret_cast<std::uint8_t*>(name.data()),
                     reinterpret_cast<std::uint8_t*>(value.data()), name.size(), value.size(),
                     NGHTTP2_NV_FLAG_NONE});
  }
  return pairs;
}

bool ends_stream(const nghttp2_frame& frame) {
  return (frame.hd.type == NGHTTP2_HEADERS || frame.hd.type == NGHTTP2_DATA) &&
         (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
}

}  // namespace

/// libnghttp2 calls these with the session's lock held.
struct Http2Session::Callbacks {
  /// Runs `work` on a stream, if it is still open, and wakes those who wait for it. No exception
  /// may pass through C.
  template <class Work>
  static int with_stream(void* data, std::int32_t id, const Work& work) {
    try {
      auto& self = *static_cast<Http2Session*>(data);
      const auto found = self.streams_.find(id);
      if (found != self.streams_.end()) {
        const std::shared_ptr<Http2Stream> stream = found->second;
        work(self, *stream);
        stream->changed_.notify_all();
      }
      return 0;
    } catch (const std::exception&) {
      return NGHTTP2_ERR_CALLBACK_FAILURE;
    }
  }

  static int on_begin_headers(nghttp2_session* /*session*/, const nghttp2_frame* frame,
                              void* data) {
    try {
      auto& self = *static_cast<Http2Session*>(data);
      if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
        const auto stream = std::make_shared<Http2Stream>(self);
        stream->id_ = frame->hd.stream_id;
        self.streams_[stream->id_] = stream;
      }
      return 0;
    } catch (const std::exception&) {
      return NGHTTP2_ERR_CALLBACK_FAILURE;
    }
  }

  static int on_header(nghttp2_session* /*session*/, const nghttp2_frame* frame,
                       const std::uint8_t* name, std::size_t name_size, const std::uint8_t* value,
                       std::size_t value_size, std::uint8_t /*flags*/, void* data) {
    bool is_too_much = false;
    const int result = with_stream(data, frame->hd.stream_id, [&](auto&, Http2Stream& stream) {
      stream.header_block_size_ += sizeof(Head::Field) + name_size + value_size;
      is_too_much = stream.header_block_size_ > largest_header_block ||
                    stream.heads_.size() >= most_unread_heads;
      stream.header_block_.push_back({text_of(name, name_size), text_of(value, value_size)});
    });
    return is_too_much ? NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE : result;
  }

  static int on_data(nghttp2_session* session, std::uint8_t /*flags*/, std::int32_t id,
                     const std::uint8_t* bytes, std::size_t size, void* data) {
    bool is_kept = false;
    const int result = with_stream(data, id, [&](auto&, Http2Stream& stream) {
      is_kept = !stream.discards_input_;
      if (is_kept) {
        stream.input_.append(reinterpret_cast<const char*>(bytes), size);
      }
    });
    return is_kept ? result : nghttp2_session_consume(session, id, size);
  }

  static int on_frame(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* data) {
    static_cast<Http2Session*>(data)->got_goaway_ |= frame->hd.type == NGHTTP2_GOAWAY;
    return with_stream(data, frame->hd.stream_id, [&](Http2Session& self, Http2Stream& stream) {
      if (frame->hd.type == NGHTTP2_HEADERS) {
        stream.take_header_block(ends_stream(*frame));
        if (frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
          self.new_requests_.push_back(stream.shared_from_this());
        }
      }
      stream.has_received_all_ |= ends_stream(*frame);
    });
  }

  static int on_frame_sent(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* data) {
    return with_stream(data, frame->hd.stream_id, [&](auto&, Http2Stream& stream) {
      stream.has_sent_all_ |= ends_stream(*frame);
    });
  }

  static int on_close(nghttp2_session* /*session*/, std::int32_t id, std::uint32_t code,
                      void* data) {
    return with_stream(data, id, [&](Http2Session& self, Http2Stream& stream) {
      stream.close(code);
      self.streams_.erase(id);
    });
  }

  static ssize_t give_data(nghttp2_session* session, std::int32_t id, std::uint8_t* buffer,
                           std::size_t room, std::uint32_t* flags, nghttp2_data_source* /*source*/,
                           void* data) {
    std::size_t count = 0;
    const int result = with_stream(data, id, [&](auto&, Http2Stream& stream) {
      count = stream.output_.copy(reinterpret_cast<char*>(buffer), room);
      stream.output_.erase(0, count);
      if (stream.output_.empty() && stream.output_trailers_) {
        *flags |= NGHTTP2_DATA_FLAG_EOF;
        if (const auto trailers = pairs_of(*stream.output_trailers_); !trailers.empty()) {
          *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
          require(nghttp2_submit_trailer(session, id, trailers.data(), trailers.size()));
        }
      }
    });
    if (result != 0) {
      return result;
    }
    const bool must_wait = count == 0 && (*flags & NGHTTP2_DATA_FLAG_EOF) == 0;
    return must_wait ? ssize_t{NGHTTP2_ERR_DEFERRED} : static_cast<ssize_t>(count);
  }

  static nghttp2_session* make_session(Http2Session& self) {
    nghttp2_session_callbacks* callbacks = nullptr;
    require(nghttp2_session_callbacks_new(&callbacks));
    const std::shared_ptr<nghttp2_session_callbacks> callbacks_owner(callbacks,
                                                                     nghttp2_session_callbacks_del);
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);

    nghttp2_option* options = nullptr;
    require(nghttp2_option_new(&options));
    const std::shared_ptr<nghttp2_option> options_owner(options, nghttp2_option_del);
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    nghttp2_option_set_max_send_header_block_length(options, 4 * largest_header_block);

    nghttp2_session* session = nullptr;
    require((self.role_ == Role::server
                 ? nghttp2_session_server_new2
                 : nghttp2_session_client_new2)(&session, callbacks, &self, options));
    return session;
  }
};

Http2Session::Http2Session(Stream& transport, Role role, bool tls)
    : transport_(transport), role_(role), tls_(tls), session_(Callbacks::make_session(*this)) {
  const std::array<nghttp2_settings_entry, 3> settings = {
      {{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, most_streams},
       {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE,
        role == Role::server ? request_window : response_window},
       {NGHTTP2_SETTINGS_ENABLE_PUSH, 0}}};
  // Only a client has a say about push.
  nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, settings.data(),
                          settings.size() - (role == Role::server ? 1 : 0));
  nghttp2_session_set_local_window_size(session_, NGHTTP2_FLAG_NONE, 0, connection_window);
}

Http2Session::~Http2Session() {
  nghttp2_session_del(session_);
}

void Http2Session::receive(const Events& events) {
  for (std::string bytes = transport_.read(); !bytes.empty(); bytes = transport_.read()) {
    std::unique_lock lock(mutex_);
    if (is_over_) {
      continue;
    }
    require(nghttp2_session_mem_recv(session_, reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                     bytes.size()));
    if (nghttp2_session_get_outbound_queue_size(session_) > 2 * most_unsent_frames) {
      require(NGHTTP2_ERR_FLOODED);
    }
    has_output_.notify_one();
    const auto requests = std::exchange(new_requests_, {});
    const bool got_goaway = std::exchange(got_goaway_, false);
    lock.unlock();
    for (const auto& request : requests) {
      events.on_request(request);
    }
    if (got_goaway && events.on_goaway) {
      events.on_goaway();
    }
  }
}

void Http2Session::send() noexcept {
  try {
    std::unique_lock lock(mutex_);
    while (!is_over_) {
      std::string frames;
      for (long size = 1; size > 0 && frames.size() < largest_write;) {
        const std::uint8_t* bytes = nullptr;
        size = require(nghttp2_session_mem_send(session_, &bytes));
        frames += text_of(bytes, size);
      }
      if (!frames.empty()) {
        lock.unlock();
        transport_.write(frames);
        lock.lock();
      } else if (nghttp2_session_want_read(session_) == 0) {
        end_streams();
      } else {
        has_output_.wait(lock);
      }
    }
    lock.unlock();
    transport_.finish();
  } catch (const std::exception&) {
    close();
  }
}

void Http2Session::go_away() {
  const std::lock_guard lock(mutex_);
  nghttp2_submit_goaway(session_, NGHTTP2_FLAG_NONE,
                        nghttp2_session_get_last_proc_stream_id(session_), NGHTTP2_NO_ERROR,
                        nullptr, 0);
  has_output_.notify_one();
}

void Http2Session::close() noexcept {
  const std::lock_guard lock(mutex_);
  end_streams();
  ::shutdown(transport_.socket().get(), SHUT_RDWR);
}

void Http2Session::end_streams() {
  is_over_ = true;
  for (const auto& entry : std::exchange(streams_, {})) {
    entry.second->close(std::nullopt);
  }
  has_output_.notify_one();
}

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
    const std::string piece = input_.substr(0, largest_write);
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
  const nghttp2_data_provider provider{.read_callback = Http2Session::Callbacks::give_data};
  const nghttp2_data_provider* body = head.framing == Framing::no_body ? nullptr : &provider;
  const bool is_head = head.method == "HEAD";
  Fields block = header_block_of(std::move(head), session_.tls_);
  const std::vector<nghttp2_nv> pairs = pairs_of(block);

  const std::lock_guard lock(session_.mutex_);
  nghttp2_session* session = session_.session_;
  if (session_.is_over_ || nghttp2_session_get_outbound_queue_size(session) > most_unsent_frames) {
    send_reset(id_ == 0 ? NGHTTP2_REFUSED_STREAM : NGHTTP2_INTERNAL_ERROR);
  }
  require_open();
  if (session_.role_ == Role::client) {
    id_ = static_cast<std::int32_t>(require(
        nghttp2_submit_request(session, nullptr, pairs.data(), pairs.size(), body, nullptr)));
    session_.streams_[id_] = shared_from_this();
    asked_for_head_only_ = is_head;
  } else if (is_final) {
    require(nghttp2_submit_response(session, id_, pairs.data(), pairs.size(), body));
  } else {
    require(nghttp2_submit_headers(session, NGHTTP2_FLAG_NONE, id_, nullptr, pairs.data(),
                                   pairs.size(), nullptr));
  }
  has_begun_ = is_final;
  session_.has_output_.notify_one();
}

void Http2Stream::write(std::string_view piece) {
  if (piece.empty()) {
    return;
  }
  std::unique_lock lock(session_.mutex_);
  changed_.wait(lock, [this] { return output_.size() < largest_write || closed_; });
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
