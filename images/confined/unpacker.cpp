#include "images/confined/unpacker.hpp"

#include "base/confinement.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "images/confined/compressor.hpp"
#include "images/confined/ring.hpp"
#include "images/confined/tasks.hpp"

namespace hutch::images {
namespace {

using Method = LowerQuestion::Method;

LowerAnswer answer(Message& message, LowerLayers& lower) {
  const auto question = message.as<LowerQuestion>();
  // The kernel would end a name at a NUL, and so take "..\0x" for "..".
  if (question.path.find('\0') == std::string::npos) {
    const Path path = parse_path(question.path);
    switch (question.method) {
      case Method::find:
        return {.node = lower.find(path)};
      case Method::list_root:
        return {.paths = lower.list_root()};
      case Method::names_of:
        return {.paths = lower.names_of(path)};
      case Method::copy_content:
        lower.copy_content(path, message.take_fd());
        return {};
    }
  }
  fail(ErrorCode::failed, "the layer's writer sent a malformed message");
}

LayerWritten serve(const Channel& writer, LowerLayers& lower) {
  Message message = receive_from_confined(writer);
  for (; message.is<LowerQuestion>(); message = receive_from_confined(writer)) {
    writer.send(answer(message, lower));
  }
  return message.as<LayerWritten>();
}

}  // namespace

void unpack_confined(const Launcher& launcher, Source& tar, ObservedSource::Observer on_parse,
                     bool needs_end_marker, const LayerStack& stack, BorrowedFd split,
                     const ReplacedFiles& replaced, Warnings& warnings) {
  ConfinedCompressor compressor(launcher, split);
  RingEnd records = compressor.take_input();
  Ring bytes = make_ring();
  Ring entries = make_ring();
  auto [channel, writers_end] = Channel::open_to("the layer's writer");
  const TaskProcess parser = launcher.start(
      ParseTask{.needs_end_marker = needs_end_marker, .sends_framing = true},
      {bytes.read.socket, bytes.read.memory, entries.write.socket, entries.write.memory});
  const TaskProcess writer = launcher.start(WriteTask{stack.attributes(), replaced.name()},
                                            {writers_end, entries.read.socket, entries.read.memory,
                                             records.socket, records.memory, stack.top()});
  bytes.read = {};
  entries = {};
  records = {};
  writers_end.reset();

  Pump pump(tar, RingWriter(std::move(bytes.write), std::move(on_parse)));
  try {
    for (const auto& [kind, text] : serve(channel, stack.lower()).warnings) {
      warnings.add(kind, printable(text));
    }
  } catch (const std::exception&) {
    pump.stop();
    throw;
  }
  pump.finish();
  compressor.finish();
}

}  // namespace hutch::images
