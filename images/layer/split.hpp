#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.hpp"
#include "images/layer/path.hpp"
#include "images/stream/source.hpp"

// A split is a layer's tar without the contents that its unpacked files hold. With those files, it
// gives the tar again byte for byte. docs/store.md describes the format.
namespace hutch::images {

/// The file that the following contents of a split are in.
struct SplitFile {
  /// From the top of the layer, with no link among its parents.
  std::string path;
  /// Identifies the file while its layer is being unpacked, and means nothing afterwards.
  std::uint64_t inode = 0;
};

/// Takes the parts of a tar in their order.
class SplitWriter {
 public:
  using Write = std::function<void(std::string_view)>;

  explicit SplitWriter(Write write) : write_(std::move(write)) {}

  /// Adds bytes that no file holds.
  void add_bytes(std::string_view bytes);
  void select(SplitFile file);
  /// Adds a part of the selected file.
  void add_content(Extent part);
  void finish() { write_content(); }

 private:
  void write_content();

  Write write_;
  /// These two are not written yet, since a file may have no content, and parts may be adjacent.
  std::optional<SplitFile> file_;
  Extent content_;
};

/// Returns the tar that a split stands for. The split is not trusted: whatever it says, only
/// regular files below `layer` are opened. Nothing may change those meanwhile. The caller must
/// check the result against the diff id.
std::unique_ptr<Source> join_tar(Source& split, BorrowedFd layer);

/// Opens the regular files of a layer that nothing changes. It follows no link, and opens nothing
/// else, since that could be a device.
class LayerFiles {
 public:
  explicit LayerFiles(BorrowedFd layer) : layer_(layer) {}

  /// Returns an empty `Fd` if there is no such file.
  Fd try_open(const Path& path);

 private:
  BorrowedFd layer_;
  /// The last directory, since the next file is usually in it too.
  Path parent_path_;
  Fd parent_;
};

/// A directory in a layer that is being unpacked. It takes the files that later entries replace,
/// each named by its inode number, since the split still refers to them.
class ReplacedFiles {
 public:
  /// Creates it, under a name that no tar can know.
  explicit ReplacedFiles(BorrowedFd layer);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] BorrowedFd fd() const { return directory_; }

  // These are for when the layer's writer is dead.

  [[nodiscard]] bool empty() const;
  /// Copies `split` to `result`, and puts the contents of these files into it.
  void embed(Source& split, SplitWriter& result) const;
  /// Leaves no trace in the layer.
  void remove() const;

 private:
  BorrowedFd layer_;
  std::string name_;
  Fd directory_;
};

}  // namespace hutch::images
