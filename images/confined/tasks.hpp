#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/channel.hpp"
#include "images/image.hpp"
#include "images/layer/stack.hpp"

// The work that the image worker gives to confined processes, and what it then says to them. A ring
// is two descriptors, as in `RingEnd`.
namespace hutch::images {

/// Confines the calling process, and does the task.
void run_task(Message& task);

/// Comes with a ring to read and one to write.
struct DecompressTask {
  static constexpr std::string_view name = "decompress";
};

/// Comes with a channel, a ring to read, and the file to write in gzip. The answer is `Compressed`.
struct CompressTask {
  static constexpr std::string_view name = "compress";
};

struct Compressed {
  static constexpr std::string_view name = "compressed";
};

/// Comes with a ring that gives a tar, and one for its entries.
struct ParseTask {
  static constexpr std::string_view name = "parse";
  bool needs_end_marker = false;
  /// See `EntryReader::OnFraming`.
  bool sends_framing = false;
};

/// Comes with a tar file, and a ring for its entries, which are sent without their content.
struct ListTask {
  static constexpr std::string_view name = "list";
};

/// Comes with a channel, a ring that gives entries and framing, one for the split, and the layer's
/// directory.
struct WriteTask {
  static constexpr std::string_view name = "write";
  OverlayAttributes attributes = OverlayAttributes::trusted;
  /// The only name in that directory. See `ReplacedFiles`.
  std::string replaced;
};

/// The writer has no descriptor of a lower layer, since ".." would lead from there to all the
/// host's files. So it calls the methods of `LowerLayers` by this message.
struct LowerQuestion {
  static constexpr std::string_view name = "question";
  /// `copy_content` comes with the file to fill.
  enum class Method { find, list_root, names_of, copy_content };
  Method method = Method::find;
  std::string path;
};

struct LowerAnswer {
  static constexpr std::string_view name = "answer";
  std::optional<Node> node;
  std::vector<Path> paths;
};

/// The writer's last message.
struct LayerWritten {
  static constexpr std::string_view name = "written";
  /// The key is the kind of warning.
  std::map<std::string, std::string> warnings;
};

}  // namespace hutch::images
