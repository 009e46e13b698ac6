#pragma once

#include <memory>
#include <string>

#include "base/fd.hpp"
#include "images/stream/source.hpp"
#include "images/worker/transaction.hpp"

namespace hutch::images {

/// The files of a saved image, in a directory or in a tar. No link can lead out of it.
class ImageFiles {
 public:
  /// A tar that is compressed or comes through a pipe is first copied to a temporary file, because
  /// the list of its images may come last.
  static std::unique_ptr<ImageFiles> open(Fd input, const Transaction& transaction,
                                          const Context& context);
  virtual ~ImageFiles() = default;

  /// Returns null if there is no such file.
  [[nodiscard]] virtual std::unique_ptr<FileSource> try_open_file(
      const std::string& path) const = 0;
  [[nodiscard]] std::unique_ptr<FileSource> open_file(const std::string& path) const;
  [[nodiscard]] std::string read_file(const std::string& path, std::size_t limit) const;
};

}  // namespace hutch::images
