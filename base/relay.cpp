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
    : loop_(loop), source_(std::move(source)), options_(std::move(options)) {
  set_nonblocking(source_);
  if (sink) {
    add_sink(std::move(sink));
  }
  update_watches();
}

void Relay::add_sink(Fd sink, bool is_shared) {
  // If the source is quiet, no write would find out that earlier readers have gone.
  sinks_.remove_if(
      [](const Sink& one) { return wait_for(one.fd, 0, std::chrono::milliseconds(0)); });
  if (source_ && !finishing_) {
    set_nonblocking(sink);
    sinks_.push_back({std::move(sink), is_shared});
  }
  update_watches();
}

void Relay::drop_sinks() {
  sinks_.clear();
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
  for (const Sink& sink : sinks_) {
    if (const int room = 2 << 20; !sink.pending.empty()) {
      ::setsockopt(sink.fd.get(), SOL_SOCKET, SO_SNDBUFFORCE, &room, sizeof room);
    }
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
  for (Sink& sink : sinks_) {
    sink.pending += chunk;
  }
  return chunk.size();
}

void Relay::write_pending() {
  const std::size_t closed = sinks_.remove_if([this](Sink& sink) { return write_to(sink); });
  if (closed > 0 && sinks_.empty() && options_.on_delivered) {
    options_.on_delivered();
  }
  update_watches();
}

bool Relay::write_to(Sink& sink) {
  std::string& pending = sink.pending;
  bool broken = false;
  if (!pending.empty()) {
    const ssize_t count =
        retry_interrupted([&] { return ::write(sink.fd.get(), pending.data(), pending.size()); });
    broken = count < 0 && errno != EAGAIN;
    pending.erase(0, count > 0 ? count : 0);
  }
  if (broken && options_.without_sink == WithoutSink::close) {
    close_source();
  }
  const bool is_done = broken || (pending.empty() && (finishing_ || !source_));
  // Closing alone would not end a socket that also feeds a relay in the other direction.
  if (is_done && !sink.is_shared) {
    ::shutdown(sink.fd.get(), SHUT_WR);
  }
  return is_done;
}

void Relay::close_source() {
  readable_.reset();
  source_.reset();
}

void Relay::update_watches() {
  bool is_behind = false;
  for (Sink& sink : sinks_) {
    if (sink.pending.empty()) {
      sink.writable.reset();
    } else if (!sink.writable) {
      sink.writable = loop_.when_writable(sink.fd, [this] { write_pending(); });
    }
    is_behind = is_behind || !sink.pending.empty();
  }
  if (is_behind) {
    return readable_.reset();
  }
  if (source_ && !readable_) {
    readable_ = loop_.when_readable(source_, [this] {
      read_chunk();
      write_pending();
    });
  }
}

}  // namespace hutch
