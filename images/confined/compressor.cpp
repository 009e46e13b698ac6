#include "images/confined/compressor.hpp"

#include "base/confinement.hpp"
#include "images/confined/tasks.hpp"

namespace hutch::images {

ConfinedCompressor::ConfinedCompressor(const Launcher& launcher, BorrowedFd file, Ring ring,
                                       std::pair<Channel, Fd> ends)
    : input_(std::move(ring.write)),
      channel_(std::move(ends.first)),
      process_(launcher.start(CompressTask{},
                              {ends.second, ring.read.socket, ring.read.memory, file})) {}

void ConfinedCompressor::finish() const {
  receive_from_confined(channel_).as<Compressed>();
}

void write_split(const Launcher& launcher, BorrowedFd file,
                 const std::function<void(SplitWriter&)>& fill) {
  ConfinedCompressor compressor(launcher, file);
  RingWriter ring(compressor.take_input());
  ring.fill([&] {
    SplitWriter split([&](std::string_view bytes) { ring.write(bytes); });
    fill(split);
    split.finish();
  });
  compressor.finish();
}

}  // namespace hutch::images
