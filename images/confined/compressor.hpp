#pragma once

#include <functional>

#include "base/channel.hpp"
#include "base/fd.hpp"
#include "images/confined/launcher.hpp"
#include "images/confined/ring.hpp"
#include "images/layer/split.hpp"

namespace hutch::images {

/// A confined process that compresses what comes through a ring, and writes it to a file.
class ConfinedCompressor {
 public:
  ConfinedCompressor(const Launcher& launcher, BorrowedFd file)
      : ConfinedCompressor(launcher, file, make_ring(), Channel::open_to("the compressor")) {}

  /// Call it once.
  RingEnd take_input() { return std::move(input_); }
  /// Waits until the input has ended and is all in the file. Throws the error that it ended with.
  void finish() const;

 private:
  ConfinedCompressor(const Launcher& launcher, BorrowedFd file, Ring ring,
                     std::pair<Channel, Fd> ends);

  RingEnd input_;
  Channel channel_;
  TaskProcess process_;
};

/// Fills the empty `file` with the split that `fill` writes, compressed.
void write_split(const Launcher& launcher, BorrowedFd file,
                 const std::function<void(SplitWriter&)>& fill);

}  // namespace hutch::images
