#include "images/confined/ring.hpp"

#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "base/confinement.hpp"
#include "base/error.hpp"
#include "base/io.hpp"
#include "base/text.hpp"

namespace hutch::images {
namespace {

constexpr std::size_t slot_count = 16;

struct Filled {
  static constexpr std::string_view name = "filled";
};
struct Freed {
  static constexpr std::string_view name = "freed";
};
struct Ended {
  static constexpr std::string_view name = "ended";
};

}  // namespace

struct RingSlots {
  std::array<std::array<char, chunk_size>, slot_count> data;
  std::array<std::atomic<std::size_t>, slot_count> sizes;
};

namespace {

MappedSlots map_slots(BorrowedFd memory, int protection) {
  void* address = ::mmap(nullptr, sizeof(RingSlots), protection, MAP_SHARED, memory.get(), 0);
  if (address == MAP_FAILED) {
    fail_errno("map shared memory");
  }
  return {static_cast<RingSlots*>(address),
          [](RingSlots* slots) { ::munmap(slots, sizeof(RingSlots)); }};
}

}  // namespace

Ring make_ring() {
  auto [read, write] = make_socket_pair(SOCK_SEQPACKET);
  Fd memory = make_memory_file("ring", {});
  check(::ftruncate(memory.get(), sizeof(RingSlots)), "create shared memory");
  return {{std::move(read), duplicate(memory)}, {std::move(write), std::move(memory)}};
}

RingWriter::RingWriter(RingEnd end, ObservedSource::Observer on_send)
    : channel_(std::move(end.socket), "the next stage"),
      slots_(map_slots(end.memory, PROT_READ | PROT_WRITE)),
      on_send_(std::move(on_send)) {}

bool RingWriter::fill(const std::function<void()>& work) noexcept {
  try {
    work();
    finish();
    return true;
  } catch (const std::exception&) {
    channel_.send_error(current_error());
    return false;
  }
}

std::span<char> RingWriter::room() {
  if (sent_ == freed_ + slot_count) {
    receive_from_confined(channel_).as<Freed>();
    ++freed_;
  }
  return std::span(slots_->data[sent_ % slot_count]).subspan(used_);
}

void RingWriter::advance(std::size_t count) {
  used_ += count;
  if (used_ == chunk_size) {
    flush();
  }
}

void RingWriter::write(std::string_view data) {
  while (!data.empty()) {
    const std::span<char> free = room();
    const std::size_t count = data.copy(free.data(), free.size());
    data.remove_prefix(count);
    advance(count);
  }
}

void RingWriter::write(Source& source) {
  while (true) {
    const std::span<char> free = room();
    const std::string_view chunk = source.next_in(free);
    if (chunk.empty()) {
      return;
    }
    if (chunk.data() == free.data()) {
      advance(chunk.size());
    } else {
      write(chunk);
    }
  }
}

void RingWriter::flush() {
  if (used_ > 0) {
    if (on_send_) {
      on_send_({slots_->data[sent_ % slot_count].data(), used_});
    }
    slots_->sizes[sent_++ % slot_count] = std::exchange(used_, 0);
    channel_.send(Filled{});
  }
}

void RingWriter::finish() {
  flush();
  channel_.send(Ended{});
}

RingReader::RingReader(RingEnd end, std::string_view writer)
    : channel_(std::move(end.socket), writer), slots_(map_slots(end.memory, PROT_READ)) {}

std::string_view RingReader::next() {
  if (ended_) {
    return {};
  }
  if (taken_ > 0) {
    free_slot();
  }
  const Message message = receive_from_confined(channel_);
  ended_ = message.is<Ended>();
  if (ended_) {
    return {};
  }
  message.as<Filled>();
  const std::size_t slot = taken_++ % slot_count;
  return {slots_->data[slot].data(), std::clamp<std::size_t>(slots_->sizes[slot], 1, chunk_size)};
}

void RingReader::free_slot() const {
  try {
    channel_.send(Freed{});
  } catch (const Error& error) {
    // A writer exits as soon as it has sent its last slot.
    if (!is_disconnection(error)) {
      throw Error(error.code(), printable(error.message()), error.error_number());
    }
  }
}

Pump::Pump(Source& source, RingWriter ring)
    : source_(source), ring_(std::move(ring)), thread_([this] {
        sent_all_ = ring_.fill([this] {
          for (std::string_view chunk = read_source(); !chunk.empty(); chunk = read_source()) {
            ring_.write(chunk);
            ring_.flush();
          }
        });
      }) {}

std::string_view Pump::read_source() {
  try {
    return source_.next();
  } catch (const std::exception&) {
    source_error_ = std::current_exception();
    throw;
  }
}

void Pump::join() noexcept {
  if (thread_.joinable()) {
    ::shutdown(ring_.fd().get(), SHUT_RDWR);
    thread_.join();
  }
}

void Pump::stop() {
  join();
  if (source_error_) {
    std::rethrow_exception(source_error_);
  }
}

void Pump::finish() {
  stop();
  if (!sent_all_) {
    fail(ErrorCode::failed, "a helper stopped before the end of its input");
  }
}

}  // namespace hutch::images
