#include "base/exchange.hpp"

#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "base/interrupt.hpp"
#include "base/io.hpp"
#include "base/text.hpp"

namespace hutch {

std::size_t send_some(BorrowedFd stream, std::string_view input) {
  const ssize_t count =
      ::send(stream.get(), input.data(), input.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  if (count >= 0) {
    return count;
  }
  return errno == EAGAIN || errno == EINTR ? 0 : input.size();
}

void collect(pollfd& stream, const ChunkSink& sink) {
  if (stream.revents != 0) {
    const std::string chunk = read_chunk(BorrowedFd(stream.fd));
    sink(chunk);
    stream.fd = chunk.empty() ? -1 : stream.fd;
  }
}

std::string read_chunk(BorrowedFd stream) {
  std::array<char, 64 << 10> buffer;
  return {buffer.data(), stream ? read_some(stream, buffer) : 0};
}

void exchange(const CommandStreams& command, std::string_view input, const ChunkSink& on_out,
              const ChunkSink& on_err) {
  std::array<pollfd, 3> streams = {
      {{command.in.get(), POLLOUT}, {command.out.get(), POLLIN}, {command.err.get(), POLLIN}}};
  auto& [in, out, err] = streams;
  while (true) {
    if (input.empty() && in.fd >= 0) {
      ::shutdown(std::exchange(in.fd, -1), SHUT_WR);
    }
    if (in.fd < 0 && out.fd < 0 && err.fd < 0) {
      return;
    }
    wait_for_any(streams, interrupt_latency);
    throw_if_interrupted();
    if (in.revents != 0) {
      input.remove_prefix(send_some(command.in, input));
    }
    collect(out, on_out);
    collect(err, on_err);
  }
}

std::optional<std::string> last_line(std::string_view errors) {
  const std::string_view line = split(trim(errors), '\n').back();
  return line.empty() ? std::nullopt : std::optional(printable(line));
}

}  // namespace hutch
