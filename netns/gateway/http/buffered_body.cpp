#include "netns/gateway/http/buffered_body.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <condition_variable>
#include <mutex>

#include "base/error.hpp"
#include "base/io.hpp"

namespace hutch::netns::http {
namespace {

constexpr std::uint64_t largest_in_memory = 64 << 10;

/// The space that all the files of this gateway may take.
class Quota {
 public:
  /// Gives up if no space is freed for a while. The client may be interleaving several bodies, and
  /// then none of them ends until this one is read.
  bool try_take(std::uint64_t size) {
    std::unique_lock lock(mutex_);
    while (size > left_) {
      if (freed_.wait_for(lock, std::chrono::seconds(3)) == std::cv_status::timeout) {
        return false;
      }
    }
    left_ -= size;
    return true;
  }

  void give_back(std::uint64_t size) {
    const std::lock_guard lock(mutex_);
    left_ += size;
    freed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable freed_;
  std::uint64_t left_ = 4 * BufferedBody::largest;
};

Quota& quota() {
  static Quota shared;
  return shared;
}

}  // namespace

BufferedBody::BufferedBody(std::uint64_t size) : size_(size) {
  if (size > largest_in_memory) {
    // Unlike /tmp, this directory is on a disk, so the kernel can take the memory back.
    file_ = Fd(::open("/var/tmp", O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600));
  }
  if (file_ && !quota().try_take(size)) {
    file_.reset();
  }
}

BufferedBody::~BufferedBody() {
  if (file_) {
    file_.reset();
    quota().give_back(size_);
  }
}

bool BufferedBody::has_room() const {
  return size_ <= largest_in_memory || file_;
}

void BufferedBody::append(std::string_view piece) {
  if (file_) {
    write_all(file_, piece);
  } else {
    memory_ += piece;
  }
}

void BufferedBody::replay(const Sink& sink) const {
  if (!file_) {
    return sink(memory_);
  }
  check(::lseek(file_.get(), 0, SEEK_SET), "read a request's body again");
  std::array<char, 32 << 10> buffer;
  while (const std::size_t count = read_some(file_, buffer)) {
    sink({buffer.data(), count});
  }
}

}  // namespace hutch::netns::http
