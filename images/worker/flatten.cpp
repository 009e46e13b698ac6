#include <map>

#include "base/files.hpp"
#include "images/layer/merged.hpp"
#include "images/layer/metadata.hpp"
#include "images/stream/tar_writer.hpp"
#include "images/worker/handlers.hpp"
#include "images/worker/transaction.hpp"

namespace hutch::images {
namespace {

/// Writes unpacked layers as overlayfs would merge them. It follows no link.
class Flattener {
 public:
  explicit Flattener(BorrowedFd output) : tar_(output) {}

  void add_contents(const MergedDirectory& directory, const Path& path) {
    for (const std::string& name : directory.names()) {
      if (const std::optional<MergedEntry> found = directory.find(name)) {
        add(*found, path / name);
      }
    }
  }

  void finish() { tar_.finish(); }

 private:
  void add(const MergedEntry& found, const Path& path) {
    const std::string& name = path.back();
    const struct stat& status = found.status;
    TarEntry entry{.path = path_text(path),
                   .metadata = read_metadata(found.parent, name, status),
                   .device = status.st_rdev};
    if (!S_ISDIR(status.st_mode) && status.st_nlink > 1) {
      const auto [first, is_new] = first_names_.emplace(status.st_ino, entry.path);
      entry.hard_link = is_new ? std::nullopt : std::optional(first->second);
    }
    if (S_ISREG(status.st_mode) && !entry.hard_link) {
      entry.size = status.st_size;
      FileSource content(open_file(found.parent, name, O_RDONLY | O_NOFOLLOW),
                         {.size = entry.size});
      return tar_.add(entry, content);
    }
    if (S_ISLNK(status.st_mode)) {
      entry.symlink_target = read_link(found.parent, name);
    }
    tar_.add(entry);
    add_contents(found.contents, path);
  }

  TarWriter tar_;
  std::map<ino_t, std::string> first_names_;
};

}  // namespace

void flatten(const Context& context, const FlattenJob& job, Fd layer, BorrowedFd output) {
  // The layer is unpacked as a commit's would be, so both have the same files. It is not published.
  Transaction transaction(context);
  const std::vector<Fd> layers = transaction.open_layers(
      transaction.add_derived_image(context.finder.find(job.base.text()).catalog->config(job.base),
                                    {std::make_unique<FileSource>(std::move(layer))}, {}));
  Flattener flattener(output);
  flattener.add_contents(MergedDirectory({layers.begin(), layers.end()}, transaction.attributes()),
                         {});
  flattener.finish();
}

}  // namespace hutch::images
