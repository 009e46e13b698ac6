#include "images/confined/tasks.hpp"

#include <sys/prctl.h>

#include "base/confinement.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "images/confined/entry_stream.hpp"
#include "images/confined/ring.hpp"
#include "images/layer/unpack.hpp"
#include "images/stream/decompress.hpp"
#include "images/stream/gzip_writer.hpp"
#include "images/stream/tar_reader.hpp"

namespace hutch::images {
namespace {

using Method = LowerQuestion::Method;

constexpr std::string_view worker_name = "the image worker";

EntrySender sender_to(RingWriter& ring) {
  return EntrySender([&ring](std::string_view bytes) { ring.write(bytes); });
}

void decompress(Message& task) {
  ::prctl(PR_SET_NAME, "hutch-decode");
  RingReader input(RingEnd::take_from(task), worker_name);
  RingWriter output(RingEnd::take_from(task));
  output.fill([&] {
    confine_parser({input.fd(), output.fd()});
    DecompressedSource plain(input);
    output.write(plain);
    drain(input);
  });
}

void compress_to_file(Message& task) {
  ::prctl(PR_SET_NAME, "hutch-encode");
  const Channel worker(task.take_fd(), worker_name);
  RingReader input(RingEnd::take_from(task), "the split's writer");
  try {
    const Fd file = task.take_fd();
    confine_parser({worker.fd(), input.fd(), file});
    GzipWriter output(file);
    for (std::string_view chunk = input.next(); !chunk.empty(); chunk = input.next()) {
      output.write(chunk);
    }
    output.finish();
    worker.send(Compressed{});
  } catch (const std::exception&) {
    worker.send_error(current_error());
    // Otherwise a full disk would make the writer fail first, with an error that says less.
    drain(input);
  }
}

void parse(Message& task) {
  ::prctl(PR_SET_NAME, "hutch-parse");
  RingReader input(RingEnd::take_from(task), worker_name);
  RingWriter output(RingEnd::take_from(task));
  output.fill([&] {
    confine_parser({input.fd(), output.fd()});
    const EntrySender sender = sender_to(output);
    const auto options = task.as<ParseTask>();
    const auto send_framing = [&](std::string_view bytes) { sender.send_framing(bytes); };
    TarReader tar(input, options.sends_framing ? send_framing : EntryReader::OnFraming());
    while (const auto entry = tar.next_entry()) {
      sender.send(*entry);
      while (const auto block = tar.next_block()) {
        sender.send(*block);
      }
    }
    drain(input);
    if (options.needs_end_marker) {
      tar.require_end_marker();
    }
  });
}

void list(Message& task) {
  ::prctl(PR_SET_NAME, "hutch-parse");
  FileSource file(task.take_fd());
  RingWriter output(RingEnd::take_from(task));
  output.fill([&] {
    confine_parser({file.fd(), output.fd()});
    const EntrySender sender = sender_to(output);
    TarReader tar(file);
    while (const auto entry = tar.next_entry()) {
      sender.send(*entry);
    }
    tar.require_end_marker();
  });
}

class RemoteLayers final : public LowerLayers {
 public:
  explicit RemoteLayers(const Channel& worker) : worker_(worker) {}

  std::optional<Node> find(const Path& path) override { return ask(Method::find, path).node; }
  std::vector<Path> list_root() override { return ask(Method::list_root, {}).paths; }
  std::vector<Path> names_of(const Path& path) override {
    return ask(Method::names_of, path).paths;
  }
  void copy_content(const Path& path, BorrowedFd file) override {
    ask(Method::copy_content, path, {file});
  }

 private:
  LowerAnswer ask(Method method, const Path& path, std::initializer_list<BorrowedFd> fds = {}) {
    worker_.send(LowerQuestion{method, path_text(path)}, fds);
    return worker_.expect<LowerAnswer>();
  }

  const Channel& worker_;
};

void write(Message& task) {
  ::prctl(PR_SET_NAME, "hutch-write");
  const Channel worker(task.take_fd(), worker_name);
  try {
    RingReader input(RingEnd::take_from(task), "the tar's parser");
    RingWriter output(RingEnd::take_from(task));
    confine_writer(task.take_fd(), FileCapabilities::all, {worker.fd(), input.fd(), output.fd()});
    const auto options = task.as<WriteTask>();
    const LayerStack stack(std::make_unique<RemoteLayers>(worker),
                           open_directory(current_directory, "/"), options.attributes);
    const Fd replaced = open_subdirectory(stack.top(), options.replaced);
    SplitWriter split([&](std::string_view bytes) { output.write(bytes); });
    EntryReceiver entries(input, [&](std::string_view bytes) { split.add_bytes(bytes); });
    Warnings warnings;
    unpack_layer(entries, stack, warnings, {}, {&split, replaced});
    output.finish();
    worker.send(LayerWritten{warnings.by_kind()});
  } catch (const std::exception&) {
    worker.send_error(current_error());
  }
}

}  // namespace

void run_task(Message& task) {
  if (task.is<DecompressTask>()) {
    decompress(task);
  } else if (task.is<CompressTask>()) {
    compress_to_file(task);
  } else if (task.is<ParseTask>()) {
    parse(task);
  } else if (task.is<ListTask>()) {
    list(task);
  } else {
    write(task);
  }
}

}  // namespace hutch::images
