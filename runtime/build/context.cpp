#include "runtime/build/context.hpp"

#include <array>
#include <filesystem>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "images/build/patterns.hpp"
#include "images/build/requests.hpp"
#include "images/build/source_tree.hpp"
#include "runtime/build/dockerfile/limits.hpp"

namespace hutch::build {
namespace {

constexpr const char* ignore_file = ".dockerignore";
/// Each file of the context may be compared with all of it.
constexpr std::size_t largest_ignore_file = 256 << 10;

/// Returns the path that the named Dockerfile has in the context, unless it is outside.
std::optional<std::string> path_in_context(const DockerfileBuild& build,
                                           const images::Origin& origin) {
  if (build.dockerfile.empty() || origin.is_temporary) {
    return build.dockerfile;
  }
  const std::string named = clean_path(std::filesystem::absolute(build.dockerfile).native());
  // The context may have been named through a link.
  const std::filesystem::path& given = build.context.path;
  for (const std::string& top :
       {origin.directory,
        given.empty() ? origin.directory : clean_path(std::filesystem::absolute(given).native())}) {
    if (named.starts_with(top + "/")) {
      return named.substr(top.size() + 1);
    }
  }
  return std::nullopt;
}

/// Reads the files of an open context that say how to build it.
class ContextReader {
 public:
  ContextReader(const DockerfileBuild& build, const images::Origin& origin)
      : build_(build), tree_(origin), path_(path_in_context(build, origin)) {}

  [[nodiscard]] DockerfileText find_dockerfile() {
    constexpr std::size_t limit = dockerfile::limits::file_size;
    const std::string& named = build_.dockerfile.native();
    if (build_.dockerfile_text) {
      return {named.empty() ? "Dockerfile" : named, *build_.dockerfile_text};
    }
    if (!path_) {
      return {named, read_file(current_directory, named, limit)};
    }
    const std::vector<std::string> usual = {"Dockerfile", "dockerfile", "Containerfile"};
    for (const std::string& path : named.empty() ? usual : std::vector{*path_}) {
      if (std::optional<std::string> text = tree_.try_read_file(path, limit)) {
        path_ = path;
        return {named.empty() ? path : named, std::move(*text)};
      }
    }
    if (!named.empty()) {
      fail(ErrorCode::not_found, "the context has no file {}, or its link leads outside",
           quote(*path_));
    }
    fail(ErrorCode::not_found, "the context has no Dockerfile or Containerfile; name one with -f");
  }

  [[nodiscard]] std::vector<std::string> find_ignored(const std::string& dockerfile) const {
    if (const auto text = build_.dockerfile_text ? std::nullopt : try_read_own_ignore_file()) {
      return parse(dockerfile + ignore_file, *text);
    }
    std::array names = {ignore_file, ".containerignore"};
    if (split_path(dockerfile).name.starts_with("Containerfile")) {
      std::swap(names[0], names[1]);
    }
    for (const char* name : names) {
      if (const auto text = try_read_ignore_file(name)) {
        return parse(name, *text);
      }
    }
    return {};
  }

 private:
  static std::vector<std::string> parse(const std::string& name, std::string_view text) {
    return in_context(quote(name), [&] { return images::parse_ignore_file(text); });
  }

  [[nodiscard]] std::optional<std::string> try_read_own_ignore_file() const {
    return path_ ? try_read_ignore_file(*path_ + ignore_file)
                 : try_read_file(current_directory, build_.dockerfile.native() + ignore_file,
                                 largest_ignore_file);
  }

  [[nodiscard]] std::optional<std::string> try_read_ignore_file(const std::string& path) const {
    std::optional<std::string> text = tree_.try_read_file(path, largest_ignore_file);
    const PathParts parts = split_path(path);
    // To go on without it would copy the very files that it was to hide.
    if (const auto directory = text ? nullptr : tree_.resolve(parts.parent);
        directory && tree_.child(directory, parts.name)) {
      fail(ErrorCode::not_found, "{} is a link to no file in the context", quote(path));
    }
    return text;
  }

  const DockerfileBuild& build_;
  images::SourceTree tree_;
  /// The Dockerfile's, if it is in the context.
  std::optional<std::string> path_;
};

/// A workspace is in the store too, and may be a context.
void refuse_store_as_context(const std::string& directory, const std::string& store) {
  if (directory == store || (directory + "/").starts_with(store + "/images/")) {
    fail(ErrorCode::invalid_argument, "the store {} cannot be a context", quote(store));
  }
}

}  // namespace

std::string path_for_worker(BorrowedFd file) {
  return read_link(current_directory, proc_path(file));
}

OpenContext open_context(const DockerfileBuild& build, const StoreDirectory& store,
                         const images::Catalog& catalog, images::BuildWorker& worker) {
  const Fd input = in_context("the context", [&] {
    return build.context.descriptor >= 0
               ? duplicate(BorrowedFd(build.context.descriptor))
               : open_file(current_directory, build.context.path, O_RDONLY);
  });
  OpenContext context{.origin = {.store = store.path()}};
  images::Origin& origin = context.origin;
  if (S_ISDIR(status_of(input).st_mode)) {
    origin.directory = path_for_worker(input);
    refuse_store_as_context(origin.directory, origin.store);
  } else {
    context.unpacked = std::make_unique<images::Scratch>(catalog);
    origin.directory = path_for_worker(ensure_directory(context.unpacked->fd(), "context", 0700));
    origin.is_temporary = true;
    const std::array<BorrowedFd, 1> fds = {input};
    auto unpacked = in_context("the context", [&] {
      return worker.ask<images::ContextUnpacked>(
          images::UnpackContext{origin.directory, dockerfile::limits::file_size}, fds);
    });
    if (unpacked.dockerfile && (build.dockerfile_text || !build.dockerfile.empty())) {
      fail(ErrorCode::invalid_argument,
           "the context is neither a directory nor a tar, and there is a Dockerfile already");
    }
    if (unpacked.dockerfile) {
      context.dockerfile = {"Dockerfile", std::move(*unpacked.dockerfile)};
      return context;
    }
  }
  ContextReader reader(build, origin);
  context.dockerfile = reader.find_dockerfile();
  origin.ignored = reader.find_ignored(context.dockerfile.name);
  return context;
}

}  // namespace hutch::build
