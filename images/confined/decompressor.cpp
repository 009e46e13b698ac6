#include "images/confined/decompressor.hpp"

#include "images/confined/tasks.hpp"
#include "images/stream/decompress.hpp"

namespace hutch::images {

ConfinedDecompressor::ConfinedDecompressor(const Launcher& launcher, Source& input)
    : input_(input, tar_header_size) {
  if (!is_compressed(input_.start())) {
    return;
  }
  Ring packed = make_ring();
  Ring plain = make_ring();
  decoder_.emplace(launcher.start(DecompressTask{}, {packed.read.socket, packed.read.memory,
                                                     plain.write.socket, plain.write.memory}));
  output_.emplace(std::move(plain.read), "the decompressor");
  pump_.emplace(input_, RingWriter(std::move(packed.write)));
}

std::string_view ConfinedDecompressor::next() {
  if (!pump_) {
    return input_.next();
  }
  try {
    const std::string_view chunk = output_->next();
    if (chunk.empty()) {
      pump_->finish();
    }
    return chunk;
  } catch (const std::exception&) {
    pump_->stop();
    throw;
  }
}

}  // namespace hutch::images
