#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "base/file_lock.hpp"
#include "base/store_directory.hpp"
#include "images/digest.hpp"
#include "images/image.hpp"
#include "images/platform.hpp"

namespace hutch::images {

/// The directories under `<store>/images`. docs/images.md describes them.
namespace area {
inline constexpr const char* names = "names";        ///< By the digest of the name.
inline constexpr const char* records = "records";    ///< By image id.
inline constexpr const char* configs = "configs";    ///< By image id.
inline constexpr const char* layers = "layers";      ///< By chain id.
inline constexpr const char* splits = "splits";      ///< By chain id.
inline constexpr const char* archives = "archives";  ///< By diff id. Only format 1 made these.
inline constexpr const char* sizes = "sizes";        ///< By diff id.
inline constexpr const char* steps = "steps";        ///< By the key of a build's step.
inline constexpr const char* locks = "locks";        ///< By the digest of the name, or that key.
inline constexpr const char* scratch = "scratch";
}  // namespace area

/// "<area>/<hex digits>"
std::string path_in(const char* area, const Digest& key);

/// What a start or a listing needs to know of an image. It is written last and removed first, so an
/// image that has a record is complete.
struct Record {
  Digest id;
  Platform platform;
  std::string created;
  RunConfig config;
  std::vector<Digest> diff_ids;
  std::uint64_t size = 0;
  /// See `Image::trusted`.
  bool trusted = false;
  /// Raise this when `config` gains a field. That of an older record is then read again.
  static constexpr int current_revision = 1;
  int revision = 0;
  /// Its file cannot be read, so nothing but the id is known.
  bool damaged = false;

  /// Throws if it is damaged.
  void require_intact() const;
};

/// The names and records of one store.
///
/// Whoever reads or adds images holds the lock shared; whoever deletes holds it exclusively.
class Catalog {
 public:
  static Catalog open(const StoreDirectory& store);
  static Catalog open_read_only(const std::string& store_path);

  [[nodiscard]] BorrowedFd fd() const { return directory_; }
  /// The absolute path of that directory.
  [[nodiscard]] const std::string& path() const { return path_; }
  /// See `StoreDirectory::upgrade`.
  void upgrade_format() const;
  [[nodiscard]] FileLock lock(FileLock::Mode mode) const;
  /// Creates it if need be.
  [[nodiscard]] Fd open_area(const char* area) const;
  /// Returns the digests that an area has entries for.
  [[nodiscard]] std::vector<Digest> keys_in(const char* area) const;

  /// `name` is canonical.
  [[nodiscard]] std::optional<Digest> id_of(const std::string& name) const;
  /// Leaves out the names whose files are damaged.
  [[nodiscard]] std::map<std::string, Digest> names() const;
  /// Throws if the file of any name is damaged.
  void require_whole_names() const;
  void set_name(const std::string& name, const Digest& id) const;
  void remove_name(const std::string& name) const;
  /// Returns true even if the name's file is damaged.
  [[nodiscard]] bool has_name(const std::string& name) const;

  [[nodiscard]] std::optional<Record> record(const Digest& id) const;
  void add_record(const Record& record) const;
  /// Returns true if the store has this stack of layers, lowest first, and can write their tars.
  /// The first `known` of them are taken for granted.
  [[nodiscard]] bool has_layers(std::span<const Digest> diff_ids, std::size_t known = 0) const;
  /// Returns the directories of such a stack, or one empty directory if it has no layers.
  [[nodiscard]] std::vector<std::string> layer_paths(std::span<const Digest> diff_ids) const;

  /// Returns the image that a build step made, which may have been removed since.
  [[nodiscard]] std::optional<Digest> result_of(const Digest& step) const;
  void set_result(const Digest& step, const Digest& id) const;
  /// Returns the results of steps that other images are built on. They take no space of their own.
  [[nodiscard]] std::set<Digest> intermediate_images() const;

  /// These three need an image that has a record.
  [[nodiscard]] std::string config(const Digest& id) const;
  [[nodiscard]] std::uint64_t tar_size(const Digest& diff_id) const;
  [[nodiscard]] Image image(const Record& record) const;

  /// By diff id. A size whose file is damaged is 0.
  [[nodiscard]] std::map<Digest, std::uint64_t> tar_sizes() const;

  /// Returns `std::nullopt` before the first layer is unpacked.
  [[nodiscard]] std::optional<OverlayAttributes> overlay_attributes() const;
  void set_overlay_attributes(OverlayAttributes attributes) const;

 private:
  Catalog(Fd directory, const std::string& store_path);

  Fd directory_;
  std::string path_;
};

}  // namespace hutch::images
