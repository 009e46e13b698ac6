#include "netns/gateway/http/http2_session.hpp"

#include <nghttp2/nghttp2.h>
#include <sys/socket.h>

#include <array>

#include "base/error.hpp"

namespace hutch::netns::http {
namespace {

// These bound what a peer can make us hold.
constexpr std::uint32_t most_streams = 100;
constexpr std::size_t largest_header_block = 128 << 10;
constexpr std::size_t most_unread_heads = 16;
constexpr std::size_t most_unsent_frames = 1000;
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

std::string text_of(const std::uint8_t* bytes, std::size_t size) {
  return {bytes, bytes + size};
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

bool Http2Session::has_room_for_head() const {
  return !is_over_ && nghttp2_session_get_outbound_queue_size(session_) <= most_unsent_frames;
}

void Http2Session::submit_head(Http2Stream& stream, Fields block, bool is_final, bool has_body) {
  const nghttp2_data_provider provider{.read_callback = Callbacks::give_data};
  const nghttp2_data_provider* body = has_body ? &provider : nullptr;
  const std::vector<nghttp2_nv> pairs = pairs_of(block);
  if (role_ == Role::client) {
    stream.id_ = static_cast<std::int32_t>(require(
        nghttp2_submit_request(session_, nullptr, pairs.data(), pairs.size(), body, nullptr)));
    streams_[stream.id_] = stream.shared_from_this();
  } else if (is_final) {
    require(nghttp2_submit_response(session_, stream.id_, pairs.data(), pairs.size(), body));
  } else {
    require(nghttp2_submit_headers(session_, NGHTTP2_FLAG_NONE, stream.id_, nullptr, pairs.data(),
                                   pairs.size(), nullptr));
  }
  has_output_.notify_one();
}

void Http2Session::end_streams() {
  is_over_ = true;
  for (const auto& entry : std::exchange(streams_, {})) {
    entry.second->close(std::nullopt);
  }
  has_output_.notify_one();
}

}  // namespace hutch::netns::http
