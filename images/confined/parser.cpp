#include "images/confined/parser.hpp"

#include "images/confined/ring.hpp"

namespace hutch::images {

void parse_confined(const Launcher& launcher, Source& tar, const ParseTask& task,
                    const std::function<void(Source&)>& use) {
  Ring bytes = make_ring();
  Ring entries = make_ring();
  const TaskProcess parser = launcher.start(
      task, {bytes.read.socket, bytes.read.memory, entries.write.socket, entries.write.memory});
  bytes.read = {};
  entries.write = {};
  RingReader parsed(std::move(entries.read), "the tar's parser");
  Pump pump(tar, RingWriter(std::move(bytes.write)));
  try {
    use(parsed);
  } catch (const std::exception&) {
    pump.stop();
    throw;
  }
  pump.finish();
}

}  // namespace hutch::images
