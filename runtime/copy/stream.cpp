#include "runtime/copy/stream.hpp"

#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include <algorithm>
#include <climits>
#include <csignal>
#include <cstring>
#include <span>
#include <type_traits>

#include "base/error.hpp"

namespace hutch::copy {
namespace {

/// Small entries are buffered, and sent in batches of this many bytes.
constexpr std::size_t batch = 64 << 10;

struct Header {
  Kind kind;
  std::uint16_t name_size;
  std::uint16_t target_size;
  Attributes attributes;
};
static_assert(std::has_unique_object_representations_v<Header>, "padding would leak memory");

/// Precedes a piece of a file. What no piece covers is a hole. An empty piece marks the file's end.
struct Extent {
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
};

template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <class T>
T from_bytes(std::string_view bytes) {
  T value;
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

void require(bool condition, std::string_view problem) {
  if (!condition) {
    fail(ErrorCode::failed, "the other half of the copy sent {}", problem);
  }
}

bool is_one_name(std::string_view name) {
  return !name.empty() && name != "." && name != ".." &&
         name.find_first_of(std::string_view("/\0", 2)) == std::string_view::npos;
}

/// splice(2) has no MSG_NOSIGNAL, and a library may not change how its program handles a signal.
class BlockedSigpipe {
 public:
  BlockedSigpipe() {
    ::sigemptyset(&sigpipe_);
    ::sigaddset(&sigpipe_, SIGPIPE);
    ::pthread_sigmask(SIG_BLOCK, &sigpipe_, &old_mask_);
    sigset_t pending;
    ::sigpending(&pending);
    was_pending_ = ::sigismember(&pending, SIGPIPE) == 1;
  }
  BlockedSigpipe(const BlockedSigpipe&) = delete;
  BlockedSigpipe& operator=(const BlockedSigpipe&) = delete;
  ~BlockedSigpipe() {
    if (!was_pending_) {
      constexpr timespec at_once{};
      ::sigtimedwait(&sigpipe_, nullptr, &at_once);
    }
    ::pthread_sigmask(SIG_SETMASK, &old_mask_, nullptr);
  }

 private:
  sigset_t sigpipe_{};
  sigset_t old_mask_{};
  bool was_pending_ = false;
};

/// Returns the most bytes that can have been written to a socket and not yet read.
std::size_t capacity_of(BorrowedFd socket) {
  int size = 0;
  socklen_t length = sizeof size;
  check(::getsockopt(socket.get(), SOL_SOCKET, SO_SNDBUF, &size, &length), "examine a socket");
  // The kernel lets one write overshoot.
  return size + chunk_size;
}

/// Passes pages to a blocking socket by reference, and returns how many bytes that was. It is 0
/// inside a sandbox, whose seccomp filter forbids vmsplice(2).
std::size_t splice_memory(std::span<char> data, const Pipe& pipe, BorrowedFd socket) {
  const iovec range{data.data(), data.size()};
  const auto take = [&] { return ::vmsplice(pipe.write.get(), &range, 1, 0); };
  const std::size_t taken = std::max<ssize_t>(retry_interrupted(take), 0);

  const BlockedSigpipe blocked;
  for (std::size_t left = taken; left > 0;) {
    const auto give = [&] {
      return ::splice(pipe.read.get(), nullptr, socket.get(), nullptr, left, 0);
    };
    left -= check(retry_interrupted(give), "send");
  }
  return taken;
}

}  // namespace

void Writer::write(const Entry& entry) {
  if (entry.name.size() > NAME_MAX || entry.target.size() >= PATH_MAX) {
    throw system_error(ENAMETOOLONG, fmt::format("copy {}", quote(entry.name)));
  }
  append(bytes_of(Header{entry.kind, static_cast<std::uint16_t>(entry.name.size()),
                         static_cast<std::uint16_t>(entry.target.size()), entry.attributes}));
  append(entry.name);
  append(entry.target);
  if (entry.kind == Kind::end) {
    flush();
  }
}

void Writer::write_data(std::uint64_t offset, std::string_view data) {
  append(bytes_of(Extent{offset, data.size()}));
  append(data);
}

std::span<char> Writer::next_buffer() {
  if (!ring_) {
    pipe_ = make_pipe();
    // This fails if the user has reached the limit on pipe buffers. Less is then spliced.
    ::fcntl(pipe_->write.get(), F_SETPIPE_SZ, static_cast<int>(chunk_size));
    // One chunk is being filled, and up to one is skipped at the end of the ring.
    const std::size_t size = capacity_of(socket_) + 2 * chunk_size;
    void* ring = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    check(ring == MAP_FAILED ? -1 : 0, "allocate a buffer");
    ring_.reset(static_cast<char*>(ring), [size](char* start) { ::munmap(start, size); });
    ring_size_ = size;
  }
  if (ring_size_ - ring_position_ < chunk_size) {
    ring_position_ = 0;
  }
  return {ring_.get() + ring_position_, chunk_size};
}

void Writer::write_buffered(std::uint64_t offset, std::size_t size) {
  const std::span data(ring_.get() + ring_position_, size);
  ring_position_ += size;
  append(bytes_of(Extent{offset, size}));
  flush();
  const std::size_t spliced = splice_memory(data, *pipe_, socket_);
  send_all(socket_, {data.data() + spliced, size - spliced});
}

void Writer::append(std::string_view bytes) {
  if (buffer_.size() + bytes.size() <= batch) {
    buffer_ += bytes;
    return;
  }
  flush();
  send_all(socket_, bytes);
}

void Writer::flush() {
  send_all(socket_, buffer_);
  buffer_.clear();
}

Entry Reader::read() {
  const auto header = from_bytes<Header>(take(sizeof(Header)));
  Entry entry{header.kind, std::string(take(header.name_size)), header.attributes};
  entry.target = take(header.target_size);
  position_ = 0;

  require(entry.kind <= Kind::fifo, "an unknown kind of entry");
  require((entry.kind == Kind::end) == (started_ && depth_ == 0), "other than one whole tree");
  if (entry.kind == Kind::leave) {
    require(depth_-- > 0, "a step out of the tree");
  } else if (entry.kind != Kind::end) {
    require(!started_ || is_one_name(entry.name), "a path in place of a name");
    require(entry.target.find('\0') == std::string::npos, "a malformed link");
    depth_ += entry.kind == Kind::directory ? 1 : 0;
    require(depth_ <= max_stream_depth, "directories that are nested too deeply");
  }
  started_ = true;
  return entry;
}

Reader::Data Reader::read_data() {
  const auto extent = from_bytes<Extent>(take(sizeof(Extent)));
  require(extent.length <= chunk_size && extent.offset >= position_ &&
              extent.offset <= INT64_MAX - chunk_size,
          "a malformed piece of a file");
  position_ = extent.offset + extent.length;
  return {extent.offset, take(extent.length)};
}

std::string_view Reader::take(std::size_t count) {
  buffer_.resize(2 * chunk_size);
  if (begin_ == end_ || begin_ + count + batch > buffer_.size()) {
    std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
  }
  while (end_ - begin_ < count) {
    // It stops at the end of a large piece, since any further bytes would have to be moved.
    const std::size_t missing = count - (end_ - begin_);
    const std::size_t wanted = count > batch ? missing : batch;
    const std::size_t received = read_some(socket_, std::span(buffer_).subspan(end_, wanted));
    if (received == 0) {
      throw Error(ErrorCode::failed, "the other half of the copy stopped early", EPIPE);
    }
    end_ += received;
  }
  return std::string_view(buffer_).substr(std::exchange(begin_, begin_ + count), count);
}

}  // namespace hutch::copy
