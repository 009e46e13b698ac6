#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "images/build/sources.hpp"
#include "images/digest.hpp"

// What a build asks of its worker about files. Each request is followed by its answer. Layers are
// given by their diff ids, lowest first.
namespace hutch::images {

/// Comes with the stream.
struct UnpackContext {
  static constexpr std::string_view name = "unpack-context";
  /// It exists, and is empty.
  std::string directory;
  std::uint64_t largest_dockerfile = 0;
};

struct ContextUnpacked {
  static constexpr std::string_view name = "context-unpacked";
  /// The stream's bytes, if it holds no archive.
  std::optional<std::string> dockerfile;
};

struct HashSource {
  static constexpr std::string_view name = "hash-source";
  Origin origin;
  CopySource source;
};

/// Makes a copy of the source, with its own metadata, as the entry `bound_name` of `directory`.
struct BindSource {
  static constexpr std::string_view name = "bind-source";
  static constexpr const char* bound_name = "source";
  Origin origin;
  CopySource source;
  std::string directory;
};

/// Answers both of those.
struct SourceHashed {
  static constexpr std::string_view name = "source-hashed";
  Digest digest;
};

struct CopySources {
  static constexpr std::string_view name = "copy-sources";
  Origin origin;
  std::vector<CopySource> sources;
  Placement placement;
  std::vector<Digest> below;
};

struct Copied {
  static constexpr std::string_view name = "copied";
  Digest diff_id;
  /// Of what was read.
  Digest digest;
};

struct AddDirectory {
  static constexpr std::string_view name = "add-directory";
  std::string path;
  std::string owner;
  std::vector<Digest> below;
};

struct DirectoryAdded {
  static constexpr std::string_view name = "directory-added";
  /// There is no layer if the directory was there already.
  std::optional<Digest> diff_id;
};

/// Comes with an empty file.
struct DownloadUrl {
  static constexpr std::string_view name = "download-url";
  std::string url;
};

/// Unless it has the digest, this asks whether a server may be reached, and a `DownloadVerdict`
/// must follow. The client has the policy, so the worker needs none of the code for networks.
struct DownloadState {
  static constexpr std::string_view name = "download-state";
  std::string host{};
  std::uint16_t port = 0;
  /// It is empty until the host has been resolved.
  std::string address{};

  std::optional<Digest> digest{};
  std::int64_t modified = 0;
};

struct DownloadVerdict {
  static constexpr std::string_view name = "download-verdict";
  /// Empty if the download may go on.
  std::string refusal;
};

/// Comes with the directory to fill, or the stream to write a tar to.
struct WriteOutput {
  static constexpr std::string_view name = "write-output";
  std::vector<Digest> layers;
  bool is_tar = false;
  /// The latest time that a file may have, in seconds since 1970.
  std::optional<std::int64_t> epoch;
};

struct OutputWritten {
  static constexpr std::string_view name = "output-written";
};

}  // namespace hutch::images
