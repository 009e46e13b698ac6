#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <future>
#include <memory>
#include <vector>

#include "base/error.hpp"
#include "base/helper.hpp"
#include "base/interrupt.hpp"
#include "base/io.hpp"
#include "base/text.hpp"
#include "images/stream/hasher.hpp"
#include "runtime/agent/artifact_helper.hpp"
#include "runtime/copy/convert.hpp"

// Hashes an artifact while it writes it into the store, or out of it. It is a program of its own so
// that `hutch` need not link OpenSSL.
namespace hutch::agent {
namespace {

constexpr std::size_t piece_size = 4 << 20;
constexpr std::size_t pieces_in_flight = 6;
/// What direct I/O asks for on nearly every disk.
constexpr std::size_t sector_size = 4096;

/// A part of the file in memory, which starts at a multiple of `piece_size`.
struct Piece {
  struct Extent {
    std::size_t begin;
    std::size_t end;
  };
  struct alignas(sector_size) Bytes : std::array<char, piece_size> {};

  std::unique_ptr<Bytes> bytes = std::make_unique_for_overwrite<Bytes>();
  std::uint64_t offset = 0;
  std::size_t size = 0;
  /// The whole sectors that are not holes.
  std::vector<Extent> data;
  std::shared_future<void> hashed;
  std::future<void> written;
};

/// Bypassing the page cache halves the work, and leaves the sync nothing to wait for.
void set_direct(BorrowedFd file, bool is_direct) {
  ::fcntl(file.get(), F_SETFL, is_direct ? O_DIRECT : 0);
}

void write_piece(BorrowedFd file, const Piece& piece) {
  for (Piece::Extent left : piece.data) {
    const auto write = [&] {
      return ::pwrite(file.get(), piece.bytes->data() + left.begin, left.end - left.begin,
                      static_cast<off_t>(piece.offset + left.begin));
    };
    while (left.begin < left.end) {
      ssize_t count = retry_interrupted(write);
      if (count < 0 && errno == EINVAL) {
        set_direct(file, false);
        count = retry_interrupted(write);
      }
      left.begin += check(count, "write it");
    }
  }
}

class HashingWriter {
 public:
  explicit HashingWriter(BorrowedFd file) : file_(file) { pieces_.emplace_back(); }
  HashingWriter(const HashingWriter&) = delete;
  HashingWriter& operator=(const HashingWriter&) = delete;
  ~HashingWriter() {
    for (const Piece& piece : pieces_) {
      if (piece.hashed.valid()) {
        piece.hashed.wait();
      }
    }
  }

  /// What was skipped before `offset` is a hole.
  void add(std::uint64_t offset, std::string_view bytes) {
    while (size() < offset) {
      Piece& piece = with_room();
      const std::size_t count = std::min<std::uint64_t>(offset - size(), piece_size - piece.size);
      std::memset(piece.bytes->data() + piece.size, 0, count);
      piece.size += count;
    }
    while (!bytes.empty()) {
      Piece& piece = with_room();
      const std::size_t count =
          bytes.copy(piece.bytes->data() + piece.size, piece_size - piece.size);
      const std::size_t begin = piece.size / sector_size * sector_size;
      if (piece.data.empty() || piece.data.back().end < begin) {
        piece.data.push_back({begin, begin});
      }
      piece.size += count;
      piece.data.back().end = (piece.size + sector_size - 1) / sector_size * sector_size;
      bytes.remove_prefix(count);
    }
  }

  images::Digest finish() {
    Piece& last = pieces_.back();
    std::memset(last.bytes->data() + last.size, 0, -last.size % sector_size);
    submit(last);
    for (Piece& piece : pieces_) {
      await(piece);
    }
    check(::ftruncate(file_.get(), static_cast<off_t>(size())), "write it");
    check(::fsync(file_.get()), "sync it");
    return hasher_.finish();
  }

 private:
  [[nodiscard]] std::uint64_t size() const { return pieces_.back().offset + pieces_.back().size; }

  void submit(Piece& piece) {
    piece.hashed = std::async(std::launch::async, [this, &piece, earlier = last_hashed_]() mutable {
      if (earlier.valid()) {
        std::exchange(earlier, {}).get();
      }
      hasher_.add({piece.bytes->data(), piece.size});
    });
    last_hashed_ = piece.hashed;
    piece.written = std::async(std::launch::async, write_piece, file_, std::cref(piece));
  }

  static void await(Piece& piece) {
    piece.hashed.get();
    piece.written.get();
  }

  Piece& with_room() {
    if (pieces_.back().size < piece_size) {
      return pieces_.back();
    }
    throw_if_interrupted();
    const std::uint64_t offset = size();
    if (offset == piece_size) {
      set_direct(file_, true);
    }
    submit(pieces_.back());
    if (pieces_.size() < pieces_in_flight) {
      return pieces_.emplace_back(Piece{.offset = offset});
    }
    await(pieces_.front());
    auto bytes = std::move(pieces_.front().bytes);
    pieces_.pop_front();
    return pieces_.emplace_back(Piece{.bytes = std::move(bytes), .offset = offset});
  }

  BorrowedFd file_;
  images::Hasher hasher_;
  std::shared_future<void> last_hashed_;
  /// The last is being filled, and threads work on the others.
  std::deque<Piece> pieces_;
};

images::Digest receive_and_hash(BorrowedFd stream, BorrowedFd file, std::uint64_t limit) {
  HashingWriter writer(file);
  copy::stream_to_pieces(stream, limit, std::bind_front(&HashingWriter::add, &writer));
  return writer.finish();
}

/// `to` is the user's, and may be a pipe, so it gets plain writes in order.
images::Digest copy_and_hash(BorrowedFd from, BorrowedFd to) {
  images::Hasher hasher;
  // A thread hashes one of these while the other is read.
  std::array<Piece, 2> pieces;
  std::future<void> hashed;
  for (std::size_t turn = 0;; ++turn) {
    throw_if_interrupted();
    Piece::Bytes& buffer = *pieces.at(turn % pieces.size()).bytes;
    const std::string_view bytes(buffer.data(), read_some(from, buffer));
    if (hashed.valid()) {
      hashed.get();
    }
    if (bytes.empty()) {
      return hasher.finish();
    }
    hashed = std::async(std::launch::async, [&hasher, bytes] { hasher.add(bytes); });
    write_all(to, bytes);
  }
}

}  // namespace
}  // namespace hutch::agent

int main(int argc, char** argv) {
  using namespace hutch;
  const auto limit = parse_integer<std::uint64_t>(argc > 1 ? argv[1] : "");
  return run_helper("the caller", [&](const Channel& caller) {
    const InterruptCheck caller_has_gone = HangUpCheck{caller.fd()};
    exchange_interrupt_check(&caller_has_gone);
    const images::Digest digest =
        limit ? agent::receive_and_hash(standard_input, standard_output, *limit)
              : agent::copy_and_hash(standard_input, standard_output);
    caller.send(agent::ArtifactWritten{digest.text()});
  });
}
