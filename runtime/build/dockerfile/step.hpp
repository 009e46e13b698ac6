#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

// What an instruction asks of the builder. Every variable is expanded, every default is filled in,
// and every path in the image is absolute. No text holds a NUL.
namespace hutch::dockerfile {

/// A place in `Plan::stages`.
using StageIndex = std::size_t;

/// The instruction changes only the image's config.
struct ConfigOnly {};

/// For WORKDIR: makes the directory and its missing parents, with mode 0755.
struct MakeDirectory {
  std::string path{};
  /// USER[:GROUP], which owns those that are made. Empty means root.
  std::string owner{};
};

/// The file of a here-document.
struct InlineFile {
  std::string name{};
  std::string content{};
};

struct BindMount {
  std::string target{};
  /// `std::nullopt` means the context.
  std::optional<StageIndex> from{};
  /// Absolute, within the stage or the context.
  std::string source = "/";
  /// If it is not, what the step writes there is discarded.
  bool read_only = true;
};

struct CacheMount {
  enum class Sharing {
    shared,     ///< Steps use the directory at the same time.
    exclusive,  ///< `sharing=private`: a step that finds it in use gets another.
    locked,     ///< A step that finds it in use waits.
  };

  std::string target{};
  /// Any text. It is not safe as a file name.
  std::string id{};
  Sharing sharing = Sharing::shared;
  bool read_only = false;
  /// A new cache starts as a copy of `source` in this stage, or else empty.
  std::optional<StageIndex> from{};
  std::string source = "/";
  /// These three are for the directory of a new cache.
  std::uint32_t mode = 0755;
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
};

struct TmpfsMount {
  std::string target{};
  /// In bytes. 0 means the default.
  std::uint64_t size = 0;
};

/// It has a `target`, a `variable` or both.
struct SecretMount {
  std::string id{};
  /// A read-only file.
  std::string target{};
  /// The name of an environment variable.
  std::string variable{};
  /// If it is not, a secret that the build was not given is left out.
  bool required = false;
  std::uint32_t mode = 0400;
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
};

using Mount = std::variant<BindMount, CacheMount, TmpfsMount, SecretMount>;

struct Run {
  /// `host` needs the consent of whoever started the build.
  enum class Network { standard, none, host };

  /// The program and its arguments, with the shell if there is one.
  std::vector<std::string> command{};
  /// NAME=VALUE entries of ENV and ARG, with no name twice.
  std::vector<std::string> env{};
  /// More entries: the proxy arguments that no ARG declares. They belong in no cache key.
  std::vector<std::string> proxy_env{};
  /// Empty means root.
  std::string user{};
  std::string working_dir = "/";
  std::vector<Mount> mounts{};
  Network network = Network::standard;
  /// A here-document that starts with "#!". `command` runs it by its name, which is a path in
  /// /dev/pipes. The builder mounts it there, read-only and with mode 0755.
  std::optional<InlineFile> script{};
};

/// For COPY and ADD.
struct Copy {
  struct Source {
    enum class Kind {
      path,  ///< It may hold wildcards, "..", and a "/./" for `parents`.
      url,   ///< HTTP or HTTPS.
      text,  ///< A file of mode 0644 that holds `content`.
    };

    Kind kind = Kind::path;
    /// The path, the URL, or the name of the file, which has no slash.
    std::string name{};
    std::string content{};
  };

  /// One or more, in the order to copy them.
  std::vector<Source> sources{};
  /// Where paths are read. `std::nullopt` means the context.
  std::optional<StageIndex> from{};
  /// Clean, but for a final slash, which says that it is a directory.
  std::string destination{};
  /// USER[:GROUP], by name or number. May be empty.
  std::string chown{};
  /// Octal up to 7777, or symbolic as in "u=rwX,go=rX". May be empty.
  std::string chmod{};
  /// The files are placed as if the image were empty, so no link in `destination` is followed.
  bool link = false;
  /// Each source keeps its parent directories.
  bool parents = false;
  /// Patterns as in .dockerignore, relative to each source.
  std::vector<std::string> excludes{};
  /// Whether a source that is a tar is unpacked.
  bool unpack_paths = false;
  bool unpack_urls = false;
  /// "sha256:" and 64 digits, or empty. If it is set, the only source is a URL.
  std::string checksum{};
};

struct Step {
  using Action = std::variant<ConfigOnly, MakeDirectory, Run, Copy>;

  Action action{};
  /// For errors, as in "Dockerfile:12".
  std::string location{};
  /// For progress: one printable line, as it was written.
  std::string instruction{};
  /// For the image's history.
  std::string created_by{};
};

/// Calls `visit` with the index of each stage that a step reads. `step` may be const or not.
template <class AnyStep, class Visit>
void for_each_stage_read(AnyStep& step, Visit visit) {
  const auto visit_source = [&](auto& reader) {
    if constexpr (requires { reader.from; }) {
      if (reader.from) {
        visit(*reader.from);
      }
    }
  };
  if (auto* copy = std::get_if<Copy>(&step.action)) {
    visit_source(*copy);
  } else if (auto* run = std::get_if<Run>(&step.action)) {
    for (auto& mount : run->mounts) {
      std::visit(visit_source, mount);
    }
  }
}

}  // namespace hutch::dockerfile
