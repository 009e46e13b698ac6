#include "images/build/output.hpp"

#include <functional>
#include <map>

#include "base/error.hpp"
#include "base/files.hpp"
#include "images/layer/metadata.hpp"
#include "images/stream/tar_writer.hpp"
#include "runtime/copy/builder.hpp"
#include "runtime/copy/file_data.hpp"
#include "runtime/copy/walker.hpp"

namespace hutch::images {
namespace {

/// Visits merged layers in the order of their names.
class Flattener {
 public:
  /// `content` is open if the entry has any.
  using Visit = std::function<void(const TarEntry&, const std::string& name, Fd content)>;

  Flattener(std::optional<std::int64_t> epoch, Visit visit, std::function<void()> leave_directory)
      : epoch_(epoch), visit_(std::move(visit)), leave_directory_(std::move(leave_directory)) {}

  void add_contents(const MergedDirectory& directory, const Path& path) {
    for (const std::string& name : directory.names()) {
      if (const std::optional<MergedEntry> found = directory.find(name)) {
        add(*found, path / name);
      }
    }
    leave_directory_();
  }

 private:
  void add(const MergedEntry& found, const Path& path) {
    const std::string& name = path.back();
    const struct stat& status = found.status;
    TarEntry entry{.path = path_text(path),
                   .metadata = read_metadata(found.parent, name, status),
                   .device = status.st_rdev};
    if (epoch_ && status.st_mtim.tv_sec >= *epoch_) {
      entry.metadata.modified = {*epoch_};
    }
    if (!S_ISDIR(status.st_mode) && status.st_nlink > 1) {
      const auto [first, is_new] =
          first_names_.emplace(std::pair(status.st_dev, status.st_ino), entry.path);
      entry.hard_link = is_new ? std::nullopt : std::optional(first->second);
    }
    Fd content;
    if (S_ISREG(status.st_mode) && !entry.hard_link) {
      entry.size = status.st_size;
      content = open_unchanged(found.parent, name);
    } else if (S_ISLNK(status.st_mode)) {
      entry.symlink_target = read_link(found.parent, name);
    }
    visit_(entry, name, std::move(content));
    if (S_ISDIR(status.st_mode)) {
      add_contents(found.contents, path);
    }
  }

  std::optional<std::int64_t> epoch_;
  Visit visit_;
  std::function<void()> leave_directory_;
  std::map<std::pair<dev_t, ino_t>, std::string> first_names_;
};

}  // namespace

void write_merged_tar(const MergedDirectory& root, BorrowedFd stream,
                      std::optional<std::int64_t> epoch) {
  TarWriter tar(stream);
  const auto add = [&](const TarEntry& entry, const std::string& /*name*/, Fd content) {
    if (!content) {
      return tar.add(entry);
    }
    FileSource source(std::move(content), {.size = entry.size});
    tar.add(entry, source);
  };
  Flattener(epoch, add, [] {}).add_contents(root, {});
  tar.finish();
}

void write_merged_files(const MergedDirectory& root, BorrowedFd directory,
                        std::optional<std::int64_t> epoch, Warnings& warnings) {
  copy::Builder builder(directory, {.merges = true}, [](const copy::Entry& entry, BorrowedFd file) {
    copy::copy_data(entry.original->file, file);
  });
  const auto add = [&](const TarEntry& entry, const std::string& name, const Fd& content) {
    copy::Original original{.file = content};
    original.status.st_mode = entry.metadata.mode;
    original.status.st_mtim = original.status.st_atim = entry.metadata.modified;
    copy::Entry created = copy::describe(original, name);
    if (created.kind == copy::Kind::device_or_socket) {
      return warnings.add(
          "device", fmt::format("a directory gets no device nodes, such as {}", quote(entry.path)));
    }
    created.target = entry.hard_link.value_or(entry.symlink_target);
    if (entry.hard_link) {
      created.kind = copy::Kind::hard_link;
    } else if (created.kind == copy::Kind::directory) {
      created.original = nullptr;  // The builder keeps this entry until it leaves the directory.
    }
    in_context(quote(entry.path), [&] { builder.add(created); });
  };
  builder.add({.kind = copy::Kind::directory, .name = "."});
  Flattener(epoch, add, [&] { builder.add({copy::Kind::leave}); }).add_contents(root, {});
}

}  // namespace hutch::images
