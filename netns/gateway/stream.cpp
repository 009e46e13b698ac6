#include "netns/gateway/stream.hpp"

#include <array>

#include "base/io.hpp"
#include "netns/gateway/shared_loop.hpp"
#include "netns/gateway/thread_pool.hpp"
#include "netns/kernel/sockets.hpp"

namespace hutch::netns {
namespace {

void pump_or_abort(Stream& from, Stream& to) noexcept {
  try {
    pump(from, to);
  } catch (const std::exception&) {
    from.abort();
    to.abort();
  }
}

void pass_held_input(Stream& from, Stream& to) {
  if (from.holds_input()) {
    to.write(from.read());
  }
}

}  // namespace

std::string Stream::read() {
  if (!unread_.empty()) {
    return std::exchange(unread_, {});
  }
  std::array<char, 32 << 10> buffer;
  return {buffer.data(), receive(buffer)};
}

std::string Stream::read_exactly(std::size_t count) {
  std::string bytes;
  while (bytes.size() < count) {
    const std::string more = read();
    if (more.empty()) {
      fail(ErrorCode::failed, "the connection ended in the middle of a message");
    }
    bytes += more;
  }
  unread(std::string_view(bytes).substr(count));
  bytes.resize(count);
  return bytes;
}

bool Stream::starts_with(std::string_view prefix) {
  std::string bytes;
  while (bytes.size() < prefix.size() && prefix.starts_with(bytes)) {
    const std::string more = read();
    if (more.empty()) {
      break;
    }
    bytes += more;
  }
  unread(bytes);
  return bytes.starts_with(prefix);
}

void Stream::abort() const noexcept {
  reset_connection(socket());
}

std::size_t SocketStream::receive(std::span<char> buffer) {
  if (is_drained_) {
    wait_for(socket_, POLLIN);
  }
  const std::size_t count = read_some(socket_, buffer);
  is_drained_ = count < buffer.size();
  return count;
}

void SocketStream::write(std::string_view bytes) {
  send_all(socket_, bytes);
}

void SocketStream::finish() noexcept {
  ::shutdown(socket_.get(), SHUT_WR);
}

void pump(Stream& from, Stream& to) {
  for (std::string bytes = from.read(); !bytes.empty(); bytes = from.read()) {
    to.write(bytes);
  }
  to.finish();
}

void join_streams(SharedLoop& loop, Stream& client, Stream& server) {
  if (dynamic_cast<SocketStream*>(&client) == nullptr ||
      dynamic_cast<SocketStream*>(&server) == nullptr) {
    const Task replies([&] { pump_or_abort(server, client); });
    return pump_or_abort(client, server);
  }
  pass_held_input(client, server);
  pass_held_input(server, client);
  loop.join_sockets(client.socket(), server.socket());
}

}  // namespace hutch::netns
