#include "images/layer/adopt.hpp"

#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/privilege.hpp"
#include "base/remove_tree.hpp"
#include "images/layer/large_ids.hpp"
#include "images/layer/metadata.hpp"
#include "images/layer/split.hpp"
#include "images/layer/whiteout.hpp"
#include "images/limits.hpp"
#include "images/stream/gzip_writer.hpp"
#include "images/stream/hasher.hpp"

namespace hutch::images {
namespace {

/// The host gives these to each new file, so an unpacked one would have them too.
bool is_security_label(std::string_view attribute) {
  return attribute == "security.selinux" || attribute.starts_with("security.SMACK") ||
         attribute == "security.ima" || attribute == "security.evm";
}

/// libarchive escapes the other characters in an attribute's name, and does not undo that.
bool survives_packing(std::string_view attribute) {
  return std::ranges::all_of(attribute,
                             [](char c) { return c > ' ' && c <= '~' && c != '%' && c != '='; });
}

/// Removes from an upper directory all that a tar would not bring back. No step changes the files
/// that the tar gives, so it does no harm if the directory must be packed after all.
class UpperNormalizer {
 public:
  UpperNormalizer(const LayerStack& stack, const PackOptions& options)
      : stack_(stack),
        latest_time_(options.latest_time),
        left_out_(options.exclusions.trees.begin(), options.exclusions.trees.end()),
        made_for_mounts_(paths_made_for_mounts(stack, options.exclusions)) {}

  /// Returns true if the directory is now what unpacking its tar would give.
  bool run() {
    visit_contents(stack_.top(), {});
    reset_root();
    const auto is_complete = [](const auto& file) { return file.second.seen == file.second.all; };
    // A directory may cost two entries, if it is opaque.
    return is_exact_ && entries_ <= limits::layer_entries / 2 &&
           std::ranges::all_of(hard_links_, is_complete);
  }

 private:
  struct Names {
    nlink_t seen = 0;
    nlink_t all = 0;
  };

  void visit_contents(BorrowedFd directory, const Path& path) {
    for (const std::string& name : list_directory(directory)) {
      const Path child = path / name;
      if (left_out_.contains(child) || !visit(directory, child)) {
        remove_tree(directory, name);
      }
    }
  }

  /// Returns false if the layer must not have the entry.
  bool visit(BorrowedFd parent, const Path& path) {
    const std::string& name = path.back();
    const struct stat status = try_status_of(parent, name).value();
    ++entries_;
    if (name.starts_with(whiteout_prefix)) {
      is_exact_ = false;
      return true;
    }
    if (is_whiteout(status)) {
      return stack_.find_below_top(path).has_value();
    }
    if (S_ISSOCK(status.st_mode) || is_stub_file(path, status)) {
      return false;
    }
    require_allowed_depth(path);
    if (!S_ISDIR(status.st_mode)) {
      clean_attributes(parent, name);
    } else if (!visit_directory(parent, path, status)) {
      return false;
    }
    check_entry(parent, path, status);
    cut_time(parent, name, status);
    return true;
  }

  bool visit_directory(BorrowedFd parent, const Path& path, const struct stat& status) {
    const Fd directory = open_subdirectory(parent, path.back());
    if (!redirect_of(directory, stack_.attributes()).empty()) {
      is_exact_ = false;
      return true;
    }
    const bool hides = is_opaque(directory, stack_.attributes()) && is_directory_below(path);
    clean_attributes(parent, path.back());
    if (hides) {
      make_opaque(directory, stack_.attributes());
    }
    visit_contents(directory, path);
    return hides || !made_for_mounts_.contains(path) || !list_directory(directory).empty() ||
           differs_from_below(path, read_metadata(parent, path.back(), status));
  }

  [[nodiscard]] bool is_directory_below(const Path& path) const {
    const std::optional<Node> below = stack_.find_below_top(path);
    return below && S_ISDIR(below->metadata.mode);
  }

  [[nodiscard]] bool is_stub_file(const Path& path, const struct stat& status) const {
    return S_ISREG(status.st_mode) && status.st_size == 0 && made_for_mounts_.contains(path) &&
           !stack_.find_below_top(path);
  }

  /// This is for an empty directory on the way to a mount point, whose time the mount has changed.
  [[nodiscard]] bool differs_from_below(const Path& path, const Metadata& ours) const {
    const std::optional<Node> below = stack_.find_below_top(path);
    return below &&
           (below->metadata.mode != ours.mode || below->metadata.uid != ours.uid ||
            below->metadata.gid != ours.gid || below->metadata.attributes != ours.attributes);
  }

  void clean_attributes(BorrowedFd parent, const std::string& name) {
    // libarchive reads no more than 1 MiB of them.
    constexpr std::size_t safe_size = 256 << 10;
    const std::string path = proc_path(parent) + "/" + name;
    std::size_t size = 0;
    for (const std::string& attribute : list_all_attributes(path)) {
      if (attribute == overlay_attribute("metacopy", stack_.attributes())) {
        fail(ErrorCode::unsupported, "overlayfs has not copied the content of {}", quote(name));
      }
      if (belongs_to_image(attribute)) {
        size += attribute.size() + check(::lgetxattr(path.c_str(), attribute.c_str(), nullptr, 0),
                                         "read an extended attribute");
        is_exact_ = is_exact_ && survives_packing(attribute) && size <= safe_size;
      } else if (!is_security_label(attribute) &&
                 ::lremovexattr(path.c_str(), attribute.c_str()) < 0) {
        is_exact_ = false;
      }
    }
  }

  void check_entry(BorrowedFd parent, const Path& path, const struct stat& status) {
    if (!S_ISDIR(status.st_mode) && status.st_nlink > 1) {
      // A name outside the directory would let someone change the layer's file.
      Names& names = hard_links_[status.st_ino];
      names = {names.seen + 1, status.st_nlink};
    }
    // Only unpacking notes large ids.
    if (std::max(status.st_uid, status.st_gid) >= ids_per_sandbox ||
        (S_ISREG(status.st_mode) && names_large_ids(parent, path, status))) {
      is_exact_ = false;
    }
  }

  static bool names_large_ids(BorrowedFd parent, const Path& path, const struct stat& status) {
    if (!lists_accounts(path_text(path))) {
      return false;
    }
    const auto is_large = [](uid_t id) { return id >= ids_per_sandbox; };
    return static_cast<std::size_t>(status.st_size) > largest_account_file ||
           std::ranges::any_of(
               account_ids(read_all(open_unchanged(parent, path.back()), largest_account_file)),
               is_large);
  }

  /// Most entries of a tar hold only seconds. Removing an entry has changed its directory's time.
  void cut_time(BorrowedFd parent, const std::string& name, const struct stat& status) const {
    const timespec time{std::min(status.st_mtim.tv_sec, latest_time_.value_or(INT64_MAX)), 0};
    if (!S_ISDIR(status.st_mode) && status.st_mtim.tv_sec == time.tv_sec &&
        status.st_mtim.tv_nsec == 0) {
      return;
    }
    const std::array times = {time, time};
    if (::utimensat(parent.get(), name.c_str(), times.data(), AT_SYMLINK_NOFOLLOW) < 0) {
      fail_errno("set the time of {}", quote(name));
    }
  }

  /// The tar has no entry for the root, so that is like the one below.
  void reset_root() {
    const BorrowedFd root = stack_.top();
    const std::optional<Node> below = stack_.find_below_top({});
    const Metadata wanted = below ? below->metadata : Metadata{.mode = S_IFDIR | 0755};
    clean_attributes(root, ".");
    check(::fchown(root.get(), wanted.uid, wanted.gid), "set the owner of the layer's root");
    check(::fchmod(root.get(), wanted.mode & ALLPERMS), "set the mode of the layer's root");
    set_time(root, wanted.modified);
    is_exact_ =
        is_exact_ && read_metadata(root, ".", status_of(root)).attributes == wanted.attributes;
  }

  const LayerStack& stack_;
  std::optional<std::int64_t> latest_time_;
  std::set<Path> left_out_;
  std::set<Path> made_for_mounts_;
  std::map<ino_t, Names> hard_links_;
  std::uint64_t entries_ = 0;
  bool is_exact_ = true;
};

/// Hashes a tar, and writes its split.
class HashingSplitter final : public TarSink {
 public:
  explicit HashingSplitter(BorrowedFd split) : compressed_(split) {}

  void begin_entry(const std::string& path) override { split_.select({path}); }

  void add_framing(std::string_view bytes) override {
    measure(bytes);
    split_.add_bytes(bytes);
  }

  void add_content(std::uint64_t offset, std::string_view bytes) override {
    measure(bytes);
    split_.add_content({offset, bytes.size()});
  }

  IngestedLayer finish() {
    split_.finish();
    compressed_.finish();
    return {hasher_.finish(), size_};
  }

 private:
  void measure(std::string_view bytes) {
    require_allowed_layer_size(size_ += bytes.size());
    hasher_.add(bytes);
  }

  GzipWriter compressed_;
  SplitWriter split_{[this](std::string_view bytes) { compressed_.write(bytes); }};
  Hasher hasher_;
  std::uint64_t size_ = 0;
};

}  // namespace

std::optional<IngestedLayer> adopt_in_place(const LayerStack& stack, const PackOptions& options,
                                            BorrowedFd split) {
  if (!UpperNormalizer(stack, options).run()) {
    return std::nullopt;
  }
  // What the options exclude is gone, and so is all that would cause a warning.
  HashingSplitter splitter(split);
  TarWriter tar(splitter);
  Warnings none;
  if (pack_layer(stack, {}, tar, none) != Packed::verbatim) {
    return std::nullopt;
  }
  return splitter.finish();
}

}  // namespace hutch::images
