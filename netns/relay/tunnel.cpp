#include "netns/relay/tunnel.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <vector>

#include "netns/kernel/sockets.hpp"

namespace hutch::netns {
namespace {

constexpr int large_pipe_size = 1 << 20;
/// Even the smallest pipe holds this much.
constexpr ssize_t largest_copy = 4096;

/// Large pipes are faster, but count against a limit that all the user's programs share. So there
/// are only a few, for whichever connections are busy.
class PipePool {
 public:
  Pipe take() {
    const std::lock_guard lock(mutex_);
    if (!spare_.empty()) {
      Pipe pipe = std::move(spare_.back());
      spare_.pop_back();
      return pipe;
    }
    Pipe pipe = make_pipe();
    const bool may_enlarge = large_ < most;
    if (may_enlarge && ::fcntl(pipe.write.get(), F_SETPIPE_SZ, large_pipe_size) > 0) {
      ++large_;
    }
    return pipe;
  }

  void give_back(Pipe pipe, bool empty) {
    const std::lock_guard lock(mutex_);
    if (empty && spare_.size() < most) {
      spare_.push_back(std::move(pipe));
    } else if (::fcntl(pipe.write.get(), F_GETPIPE_SZ) == large_pipe_size && large_ > 0) {
      --large_;
    }
  }

 private:
  static constexpr std::size_t most = 4;
  std::mutex mutex_;
  std::vector<Pipe> spare_;
  std::size_t large_ = 0;
};

PipePool& pipes() {
  static PipePool pool;
  return pool;
}

void give_back(std::optional<Pipe>& pipe, bool empty) {
  if (pipe) {
    pipes().give_back(std::move(*pipe), empty);
    pipe.reset();
  }
}

ssize_t move_bytes(BorrowedFd from, BorrowedFd to, std::size_t most) {
  return retry_interrupted(
      [&] { return ::splice(from.get(), nullptr, to.get(), nullptr, most, SPLICE_F_NONBLOCK); });
}

ssize_t receive(BorrowedFd socket, BorrowedFd pipe) {
  const ssize_t count = move_bytes(socket, pipe, large_pipe_size);
  const int error_number = errno;
  // A splice never gets past urgent data, so the socket would stay readable for ever. A read skips
  // the urgent byte, as it does for a program that does not ask for it.
  if ((count == 0 || (count < 0 && error_number == EAGAIN)) && ::sockatmark(socket.get()) == 1) {
    char next = 0;
    const ssize_t size = ::recv(socket.get(), &next, 1, 0);
    return size > 0 ? ::write(pipe.get(), &next, 1) : size;
  }
  errno = error_number;
  return count;
}

}  // namespace

Tunnel::Tunnel(EventLoop& loop, BorrowedFd client, BorrowedFd server,
               std::function<void()> on_progress)
    : loop_(loop),
      on_progress_(std::move(on_progress)),
      requests_{client, server},
      replies_{server, client} {
  watch_source(requests_);
  watch_source(replies_);
}

Tunnel::~Tunnel() {
  give_back(requests_.pipe, false);
  give_back(replies_.pipe, false);
}

EventLoop::Callback Tunnel::guarded(EventLoop::Callback step) {
  return [this, step = std::move(step)] {
    try {
      step();
    } catch (const std::exception&) {
      abort();
    }
  };
}

void Tunnel::watch_source(Flow& flow) {
  flow.writable.reset();
  if (!flow.readable) {
    flow.readable = loop_.when_readable(
        flow.source, guarded([this, &flow] { flow.is_bulk ? fill(flow) : copy(flow); }));
  }
}

void Tunnel::watch_sink(Flow& flow) {
  if (!flow.watched_sink) {
    flow.watched_sink = duplicate(flow.sink);
  }
  flow.readable.reset();
  flow.writable = loop_.when_writable(flow.watched_sink, guarded([this, &flow] { drain(flow); }));
  on_progress_();
}

void Tunnel::copy(Flow& flow) {
  std::array<char, largest_copy> buffer;
  const ssize_t count = ::recv(flow.source.get(), buffer.data(), buffer.size(), 0);
  if (count <= 0) {
    return end_read(flow, count, errno);
  }
  flow.is_bulk = count == largest_copy;
  const ssize_t result = ::send(flow.sink.get(), buffer.data(), count, 0);
  if (result < 0 && errno != EAGAIN) {
    return end_write(flow, errno);
  }
  if (const ssize_t sent = std::max<ssize_t>(result, 0); sent < count) {
    flow.held = count - sent;
    write_all(flow.pipe.emplace(pipes().take()).write, {buffer.data() + sent, flow.held});
    drain(flow);
  }
}

void Tunnel::fill(Flow& flow) {
  const ssize_t count = receive(flow.source, flow.pipe.emplace(pipes().take()).write);
  if (count > 0) {
    flow.is_bulk = count >= largest_copy;
    flow.held = count;
    return drain(flow);
  }
  const int error_number = errno;
  give_back(flow.pipe, true);
  end_read(flow, count, error_number);
}

void Tunnel::end_read(Flow& flow, ssize_t count, int error_number) {
  if (count == 0 && !flow.was_source_reset) {
    ::shutdown(flow.sink.get(), SHUT_WR);
    end(flow);
  } else if (count == 0 || error_number != EAGAIN) {
    abort();
  }
}

void Tunnel::end_write(Flow& flow, int error_number) {
  // The other direction goes on, since what the sink's peer sent is still worth delivering.
  Flow& other = &flow == &requests_ ? replies_ : requests_;
  other.was_source_reset = error_number != EPIPE;
  end(flow);
}

void Tunnel::drain(Flow& flow) {
  const ssize_t count = move_bytes(flow.pipe->read, flow.sink, flow.held);
  if (count < 0 && errno != EAGAIN) {
    return end_write(flow, errno);
  }
  flow.held -= count > 0 ? count : 0;
  if (flow.held == 0) {
    give_back(flow.pipe, true);
    watch_source(flow);
  } else if (!flow.writable) {
    watch_sink(flow);
  }
}

void Tunnel::end(Flow& flow) {
  flow.readable.reset();
  flow.writable.reset();
  if (!std::exchange(flow.ended, true)) {
    on_progress_();
  }
}

void Tunnel::abort() {
  for (Flow* flow : {&requests_, &replies_}) {
    if (!flow->ended) {
      reset_connection(flow->sink);
    }
    end(*flow);
  }
}

}  // namespace hutch::netns
