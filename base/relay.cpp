#include "base/relay.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "base/error.hpp"
#include "base/io.hpp"

namespace hutch {
namespace {

constexpr std::size_t chunk_size = 64 << 10;

}  // namespace

Relay::Relay(EventLoop& loop, Fd source, Fd sink, Options options)
    : loop_(loop),
      source_(std::move(source)),
      sink_(std::move(sink)),
      options_(std::move(options)) {
  set_nonblocking(source_);
  if (sink_) {
    set_nonblocking(sink_);
  }
  update_watches();
}

void Relay::finish() {
  // A source holds no more than its capacity. Reading past that would let a background process
  // that keeps writing hold the sink open.
  const int pipe_size = source_ ? ::fcntl(source_.get(), F_GETPIPE_SZ) : 0;
  const std::size_t capacity = pipe_size > 0 ? pipe_size : 2 * chunk_size;
  for (std::size_t total = 0; source_ && !finishing_ && total < capacity;) {
    const std::size_t count = read_chunk();
    if (count == 0) {
      break;
    }
    total += count;
  }
  finishing_ = true;
  // If the sink is a socket, a larger buffer lets us exit before a slow reader has caught up.
  if (const int room = 2 << 20; !pending_.empty()) {
    ::setsockopt(sink_.get(), SOL_SOCKET, SO_SNDBUFFORCE, &room, sizeof room);
  }
  write_pending();
}

std::size_t Relay::read_chunk() {
  std::array<char, chunk_size> buffer;
  const ssize_t count =
      retry_interrupted([&] { return ::read(source_.get(), buffer.data(), buffer.size()); });
  if (count <= 0) {
    // Any error ends the stream: a terminal ends with EIO, and a socket may be reset.
    if (count == 0 || errno != EAGAIN) {
      close_source();
    }
    return 0;
  }
  const std::string_view chunk(buffer.data(), count);
  if (options_.observer) {
    options_.observer(chunk);
  }
  if (sink_) {
    pending_ += chunk;
  }
  return chunk.size();
}

void Relay::write_pending() {
  bool broken = false;
  if (!pending_.empty()) {
    const ssize_t count =
        retry_interrupted([&] { return ::write(sink_.get(), pending_.data(), pending_.size()); });
    broken = count < 0 && errno != EAGAIN;
    pending_.erase(0, count > 0 ? count : 0);
  }
  if (broken && options_.without_sink == WithoutSink::close) {
    close_source();
  }
  if (sink_ && (broken || (pending_.empty() && (finishing_ || !source_)))) {
    close_sink();
  }
  update_watches();
}

void Relay::close_source() {
  readable_.reset();
  source_.reset();
}

void Relay::close_sink() {
  writable_.reset();
  // Closing alone would not end a socket that also feeds a relay in the other direction.
  ::shutdown(sink_.get(), SHUT_WR);
  sink_.reset();
  std::string().swap(pending_);
  if (options_.on_delivered) {
    options_.on_delivered();
  }
}

void Relay::update_watches() {
  if (!pending_.empty()) {
    readable_.reset();
    if (!writable_) {
      writable_ = loop_.when_writable(sink_, [this] { write_pending(); });
    }
    return;
  }
  writable_.reset();
  if (source_ && !readable_) {
    readable_ = loop_.when_readable(source_, [this] {
      read_chunk();
      write_pending();
    });
  }
}

}  // namespace hutch
