#include "images/store.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/output_file.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "images/build_cache.hpp"
#include "images/jobs/runner.hpp"
#include "images/reference.hpp"

namespace hutch::images {
namespace {

std::string canonical_tag_if_any(const std::string& name) {
  return name.empty() ? name : canonical_tag(name);
}

Fd open_input(const ArchiveFile& archive) {
  return archive.descriptor >= 0 ? duplicate(BorrowedFd(archive.descriptor))
                                 : open_file(current_directory, archive.path, O_RDONLY);
}

std::string name_of(const ArchiveFile& archive) {
  switch (archive.descriptor) {
    case -1:
      return quote(archive.path.native());
    case standard_input.get():
      return "stdin";
    case standard_output.get():
      return "stdout";
    default:
      return fmt::format("descriptor {}", archive.descriptor);
  }
}

void write_archive(std::string_view action, const ArchiveFile& archive,
                   const std::function<void(BorrowedFd)>& write) {
  in_context(fmt::format("{} to {}", action, name_of(archive)), [&] {
    archive.descriptor >= 0 ? write(BorrowedFd(archive.descriptor))
                            : write_output_file(archive.path, write);
  });
}

}  // namespace

Store::Store(const StoreDirectory& directory, const std::vector<std::string>& read_only_stores)
    : finder_(directory, read_only_stores), setup_{directory.path(), read_only_stores} {}

PinnedImage Store::acquire(const Request& request) const {
  FileLock no_removals = pin();
  std::optional<Found> found = find_usable(request);
  const bool must_fetch = !found;
  if (must_fetch) {
    found = fetch(request);
  }
  return {found->catalog->image(found->record), std::move(no_removals), must_fetch};
}

std::optional<PinnedImage> Store::try_acquire(const Request& request) const {
  FileLock no_removals = pin();
  const std::optional<Found> found = find_usable(request);
  if (!found) {
    return std::nullopt;
  }
  return PinnedImage{found->catalog->image(found->record), std::move(no_removals)};
}

Image Store::derive(const Digest& step, bool use_cache, const std::function<Digest()>& make) const {
  const auto cached = [&] { return use_cache ? finder_.try_find_result(step) : std::nullopt; };
  std::optional<Found> found = cached();
  if (!found) {
    const FileLock making = take_turn(finder_.own(), step);
    found = cached();
    if (!found) {
      found = finder_.find(make().text());
      finder_.own().set_result(step, found->record.id);
    }
  }
  return found->catalog->image(found->record);
}

std::optional<Found> Store::find_usable(const Request& request) const {
  std::optional<Found> found = finder_.try_find(request.reference);
  const bool stale = found && request.pull == PullPolicy::always && !found->name.empty();
  const bool foreign = found && !request.platform.empty() &&
                       !Platform::parse(request.platform).distance_to(found->record.platform);
  return stale || foreign ? std::nullopt : found;
}

Found Store::fetch(const Request& request) const {
  if (request.pull != PullPolicy::always) {
    // A registry's image of that name is not the one that the user gave it to.
    finder_.refuse_dangling_name(request.reference);
  }
  if (request.pull == PullPolicy::never || is_image_id(request.reference)) {
    fail(ErrorCode::not_found, "the store has no image {}{}; pull or load it first",
         quote(request.reference), request.platform.empty() ? "" : " for " + request.platform);
  }
  // Of the callers that lack one image, the first fetches it and the others wait.
  const std::string name = canonical_name(request.reference);
  const FileLock fetching = take_turn(finder_.own(), Digest::of(name));
  if (auto found = find_usable(request)) {
    return std::move(*found);
  }
  const NamedImage pulled = pull({name,
                                  {.platform = request.platform,
                                   .registry = {.credentials = request.credentials},
                                   .package_mirror = request.package_mirror}},
                                 request.show_progress ? Verbosity::progress : Verbosity::silent);
  return finder_.find(pulled.id.text());
}

std::vector<ImageInfo> Store::list() const {
  return finder_.list();
}

ImageInfo Store::find(const std::string& image) const {
  return finder_.describe(finder_.find(image));
}

NamedImage Store::tag(const std::string& image, const std::string& name) const {
  const FileLock no_removals = pin();
  const Found found = finder_.find(image);
  found.record.require_intact();
  NamedImage named{found.record.id, canonical_tag(name)};
  if (found.catalog == &finder_.own()) {
    finder_.own().set_name(named.name, named.id);
    return named;
  }
  // The name must go on working for commands that are not given the other store.
  in_context(fmt::format("copying {} from its read-only store", quote(image)),
             [&] { run_job(setup_, CopyJob{named}, Verbosity::silent); });
  return named;
}

RemovedImages Store::remove(const std::string& image, bool force, const ImageUsers& users) const {
  return remove_image(finder_, image, force, users);
}

RemovedImages Store::prune(bool all, const ImageUsers& users, const ImageTest& is_wanted) const {
  return prune_images(finder_.own(), all, users, is_wanted);
}

std::vector<NamedImage> Store::load(const ArchiveFile& archive, LoadOptions options,
                                    Verbosity verbosity) const {
  options.name = canonical_tag_if_any(options.name);
  const LoadJob job{to_lower(cut(split_path(archive.path.native()).name, '.').before),
                    std::move(options)};
  const Fd input = open_input(archive);
  return in_context("loading " + name_of(archive),
                    [&] { return run_job(setup_, job, verbosity, {input}).images; });
}

NamedImage Store::import_rootfs(const ArchiveFile& archive, ImportJob job,
                                Verbosity verbosity) const {
  job.image_name = canonical_tag_if_any(job.image_name);
  const Fd input = open_input(archive);
  return in_context("importing " + name_of(archive),
                    [&] { return run_job(setup_, job, verbosity, {input}).images.at(0); });
}

NamedImage Store::commit(CommitJob job, Verbosity verbosity) const {
  job.image_name = canonical_tag_if_any(job.image_name);
  return in_context("committing", [&] { return run_job(setup_, job, verbosity).images.at(0); });
}

std::vector<NamedImage> Store::save(const std::vector<std::string>& images,
                                    const ArchiveFile& archive) const {
  if (images.empty()) {
    fail(ErrorCode::invalid_argument, "there is nothing to save; name at least one image");
  }
  const FileLock no_removals = pin();
  SaveJob job;
  for (const std::string& image : images) {
    const Found found = finder_.find(image);
    found.record.require_intact();
    job.images.push_back({found.record.id, found.name});
  }
  write_archive("saving", archive,
                [&](BorrowedFd output) { run_job(setup_, job, Verbosity::silent, {output}); });
  return job.images;
}

Fd Store::pack(const CommitJob& job) const {
  Fd layer = open_file(finder_.own().fd(), ".", O_TMPFILE | O_RDWR, 0600);
  run_job(setup_, PackJob{job}, Verbosity::silent, {layer});
  return layer;
}

void Store::flatten(const Digest& base, BorrowedFd layer, const ArchiveFile& archive) const {
  write_archive("exporting", archive, [&](BorrowedFd output) {
    run_job(setup_, FlattenJob{base}, Verbosity::silent, {layer, output});
  });
}

}  // namespace hutch::images
