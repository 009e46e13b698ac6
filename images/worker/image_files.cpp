#include "images/worker/image_files.hpp"

#include <unistd.h>

#include <map>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/root.hpp"
#include "base/units.hpp"
#include "images/confined/decompressor.hpp"
#include "images/confined/entry_stream.hpp"
#include "images/confined/tasks.hpp"
#include "images/layer/path.hpp"
#include "images/limits.hpp"
#include "images/stream/sparse_file.hpp"

namespace hutch::images {
namespace {

class DirectoryFiles final : public ImageFiles {
 public:
  explicit DirectoryFiles(Fd directory) : root_(std::move(directory)) {}

  [[nodiscard]] std::unique_ptr<FileSource> try_open_file(const std::string& path) const override {
    // Merely opening a device or a FIFO can have effects, so the type is checked first.
    const Fd found = root_.try_open(path, O_PATH);
    if (!found) {
      return nullptr;
    }
    if (!S_ISREG(status_of(found).st_mode)) {
      fail(ErrorCode::invalid_argument, "{} is not a regular file", quote(path));
    }
    return std::make_unique<FileSource>(
        hutch::open_file(current_directory, proc_path(found), O_RDONLY));
  }

 private:
  Root root_;
};

class TarFiles final : public ImageFiles {
 public:
  TarFiles(const Launcher& launcher, Fd file) : file_(std::move(file)) {
    Ring ring = make_ring();
    const TaskProcess parser =
        launcher.start(ListTask{}, {file_, ring.write.socket, ring.write.memory});
    ring.write = {};
    RingReader input(std::move(ring.read), "the tar's parser");
    EntryReceiver entries(input);
    while (const auto entry = entries.next_entry()) {
      add(*entry);
    }
    HUTCH_DEBUG("listed the {} files of the archive", members_.size());
  }

  [[nodiscard]] std::unique_ptr<FileSource> try_open_file(const std::string& path) const override {
    constexpr int most_links = 8;
    auto found = members_.find(normalized(path));
    for (int links = 0; found != members_.end() && links < most_links; ++links) {
      if (found->second.link.empty()) {
        return std::make_unique<FileSource>(duplicate(file_), found->second.content);
      }
      found = members_.find(normalized(found->second.link));
    }
    return nullptr;
  }

 private:
  struct Member {
    Extent content;
    /// The target, relative to the top of the archive.
    std::string link;
  };

  static std::string normalized(std::string_view path) { return path_text(parse_path(path)); }

  void add(const TarEntry& entry) {
    constexpr std::size_t longest_name = 1024;
    if (members_.size() == limits::archive_members) {
      fail(ErrorCode::invalid_argument, "it has more than the limit of {} files",
           limits::archive_members);
    }
    const std::string path = normalized(entry.path);
    const std::string& target = entry.symlink_target;
    if (path.size() + target.size() + entry.hard_link.value_or("").size() > longest_name) {
      return;  // No tool gives a part of an image such a name.
    }
    if (entry.hard_link) {
      members_[path] = {.link = *entry.hard_link};
    } else if (S_ISLNK(entry.metadata.mode)) {
      members_[path] = {.link = target.starts_with('/') ? target
                                                        : split_path(path).parent + "/" + target};
    } else if (!entry.content_offset) {
      fail(ErrorCode::unsupported, "{} is stored sparse; unpack the tar and load the directory",
           quote(path));
    } else if (S_ISREG(entry.metadata.mode)) {
      members_[path] = {.content = {*entry.content_offset, entry.size}};
    }
  }

  Fd file_;
  std::map<std::string, Member> members_;
};

Fd spool(Source& tar, Fd temporary, Progress& progress) {
  Progress::Bar bar(progress, "reading", 0);
  SparseFile copy(std::move(temporary));
  for (std::string_view chunk = tar.next(); !chunk.empty(); chunk = tar.next()) {
    if (copy.size() > limits::archive_size) {
      fail(ErrorCode::invalid_argument, "it is larger than the limit of {}",
           format_size(limits::archive_size));
    }
    copy.append(chunk);
    bar.advance(chunk.size());
  }
  copy.finish();
  HUTCH_DEBUG("copied {} bytes of the archive to a temporary file", copy.size());
  return duplicate(copy.fd());
}

}  // namespace

std::unique_ptr<ImageFiles> ImageFiles::open(Fd input, const Transaction& transaction,
                                             const Context& context) {
  const mode_t type = status_of(input).st_mode;
  if (S_ISDIR(type)) {
    return std::make_unique<DirectoryFiles>(std::move(input));
  }
  const bool whole_file = S_ISREG(type) && ::lseek(input.get(), 0, SEEK_CUR) == 0;
  StreamSource stream(input);
  ConfinedDecompressor tar(context.launcher, stream);
  if (whole_file && !tar.was_compressed()) {
    return std::make_unique<TarFiles>(context.launcher, std::move(input));
  }
  return std::make_unique<TarFiles>(
      context.launcher, spool(tar, transaction.make_temporary_file(), context.progress));
}

std::unique_ptr<FileSource> ImageFiles::open_file(const std::string& path) const {
  auto file = try_open_file(path);
  if (!file) {
    fail(ErrorCode::invalid_argument, "it lacks the file {}; save the image again", quote(path));
  }
  return file;
}

std::string ImageFiles::read_file(const std::string& path, std::size_t limit) const {
  const auto file = open_file(path);
  return in_context(quote(path), [&] { return read_all(*file, limit); });
}

}  // namespace hutch::images
