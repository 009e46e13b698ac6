#include "base/io.hpp"

#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/error.hpp"

namespace hutch {
namespace {

/// Blocks even on a descriptor that another program made non-blocking, as happens to terminals.
template <class Call>
ssize_t when_ready(BorrowedFd fd, short events, Call call) {
  ssize_t count = retry_interrupted(call);
  while (count < 0 && errno == EAGAIN) {
    wait_for(fd, events);
    count = retry_interrupted(call);
  }
  return count;
}

}  // namespace

std::size_t read_some(BorrowedFd fd, std::span<char> buffer) {
  const auto read = [&] { return ::read(fd.get(), buffer.data(), buffer.size()); };
  return check(when_ready(fd, POLLIN, read), "read");
}

std::string read_all(BorrowedFd fd, std::size_t limit) {
  std::string content;
  std::array<char, 8192> buffer;
  while (const std::size_t count = read_some(fd, buffer)) {
    if (count > limit - content.size()) {
      fail(ErrorCode::invalid_argument, "it is larger than the limit of {} bytes", limit);
    }
    content.append(buffer.data(), count);
  }
  return content;
}

void write_all(BorrowedFd fd, std::string_view data) {
  const auto write = [&] { return ::write(fd.get(), data.data(), data.size()); };
  while (!data.empty()) {
    data.remove_prefix(check(when_ready(fd, POLLOUT, write), "write"));
  }
}

void send_all(BorrowedFd socket, std::string_view data) {
  const auto send = [&] { return ::send(socket.get(), data.data(), data.size(), MSG_NOSIGNAL); };
  while (!data.empty()) {
    data.remove_prefix(check(when_ready(socket, POLLOUT, send), "send"));
  }
}

bool wait_for_any(std::span<pollfd> requests, Timeout timeout) {
  using std::chrono::milliseconds;
  const auto start = std::chrono::steady_clock::now();
  const auto poll = [&] {
    milliseconds left{-1};
    if (timeout) {
      const auto spent = std::chrono::floor<milliseconds>(std::chrono::steady_clock::now() - start);
      left = std::clamp(*timeout - spent, milliseconds(0), milliseconds(INT_MAX));
    }
    return ::poll(requests.data(), requests.size(), static_cast<int>(left.count()));
  };
  return check(retry_interrupted(poll), "poll") > 0;
}

bool wait_for(BorrowedFd fd, short events, Timeout timeout) {
  pollfd request{.fd = fd.get(), .events = events};
  return wait_for_any({&request, 1}, timeout);
}

void set_nonblocking(BorrowedFd fd) {
  const int flags = check(::fcntl(fd.get(), F_GETFL), "read a descriptor's flags");
  check(::fcntl(fd.get(), F_SETFL, flags | O_NONBLOCK), "make a descriptor non-blocking");
}

Pipe make_pipe() {
  std::array<int, 2> ends{};
  check(::pipe2(ends.data(), O_CLOEXEC), "create a pipe");
  return {Fd(ends[0]), Fd(ends[1])};
}

std::pair<Fd, Fd> make_socket_pair(int type) {
  std::array<int, 2> ends{};
  check(::socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()), "create a socket pair");
  return {Fd(ends[0]), Fd(ends[1])};
}

Fd make_memory_file(const char* name, std::string_view content) {
  Fd file(check(::memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING), "create a file in memory"));
  write_all(file, content);
  check(::lseek(file.get(), 0, SEEK_SET), "rewind a file in memory");
  return file;
}

}  // namespace hutch
