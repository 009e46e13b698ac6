#include "runtime/build/files.hpp"

#include <array>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/output_file.hpp"
#include "images/build/digest_index.hpp"

namespace hutch::build {

BuildFiles::BuildFiles(const DockerfileBuild& build, const BuildOptions& options,
                       const StoreDirectory& store, images::BuildWorker& worker)
    : catalog_(images::Catalog::open(store)),
      context_(open_context(build, store, catalog_, worker)),
      urls_(catalog_, build.config, options.host_network) {}

images::Origin BuildFiles::origin_of(const std::optional<images::Layers>& from) const {
  return from ? images::Origin{from} : context_.origin;
}

images::Digest BuildFiles::hash(images::BuildWorker& worker,
                                const images::HashSource& request) const {
  if (auto known = images::find_source_digest(catalog_, request.origin, request.source)) {
    HUTCH_DEBUG("the source {} is unchanged", quote(request.source.name));
    return std::move(*known);
  }
  return worker.ask<images::SourceHashed>(request).digest;
}

images::CopySource BuildFiles::prepare(images::BuildWorker& worker, const dockerfile::Copy& step,
                                       const dockerfile::Copy::Source& source) {
  if (source.kind == dockerfile::Copy::Source::Kind::text) {
    return {images::CopySource::Kind::text, source.name, source.content,
            images::Digest::of(source.content)};
  }
  if (source.kind == dockerfile::Copy::Source::Kind::url) {
    images::CopySource file = urls_.get(worker, source.name, step.checksum);
    file.unpacks = step.unpack_urls;
    return file;
  }
  return {.kind = images::CopySource::Kind::pattern,
          .name = source.name,
          .unpacks = step.unpack_paths,
          .keeps_parents = step.parents,
          .excludes = step.excludes};
}

images::Digest BuildFiles::digest_of(images::BuildWorker& worker, const dockerfile::Copy& step,
                                     const std::optional<images::Layers>& from) {
  if (!step.checksum.empty()) {
    return images::combine_digests(std::array{images::Digest::parse(step.checksum)});
  }
  std::vector<images::Digest> digests;
  for (const dockerfile::Copy::Source& source : step.sources) {
    const images::HashSource request{origin_of(from), prepare(worker, step, source)};
    const bool is_path = source.kind == dockerfile::Copy::Source::Kind::path;
    digests.push_back(is_path ? hash(worker, request) : request.source.digest);
  }
  return images::combine_digests(digests);
}

images::Copied BuildFiles::copy(images::BuildWorker& worker, const dockerfile::Copy& step,
                                const std::optional<images::Layers>& from,
                                const images::Layers& below) {
  images::CopySources request{.origin = origin_of(from),
                              .placement = {step.destination, step.chown, step.chmod, step.link},
                              .below = below};
  for (const dockerfile::Copy::Source& source : step.sources) {
    request.sources.push_back(prepare(worker, step, source));
  }
  return worker.ask<images::Copied>(request);
}

std::optional<images::Digest> BuildFiles::make_directory(images::BuildWorker& worker,
                                                         const std::string& path,
                                                         const std::string& user,
                                                         const images::Layers& below) {
  return worker.ask<images::DirectoryAdded>(images::AddDirectory{path, user, below}).diff_id;
}

images::Digest BuildFiles::digest_of_bind(images::BuildWorker& worker,
                                          const std::optional<images::Layers>& from,
                                          const std::string& source) const {
  return hash(worker, {origin_of(from), {.name = source}});
}

BoundFiles BuildFiles::bind(images::BuildWorker& worker, const std::optional<images::Layers>& from,
                            const std::string& source) const {
  auto scratch = std::make_unique<images::Scratch>(catalog_);
  const images::BindSource request{
      origin_of(from), {.name = source}, path_for_worker(scratch->fd())};
  return {fmt::format("{}/{}", request.directory, images::BindSource::bound_name),
          worker.ask<images::SourceHashed>(request).digest, std::move(scratch)};
}

void BuildFiles::write_output(images::BuildWorker& worker, const images::Layers& layers,
                              const BuildOutput& output, std::optional<std::int64_t> epoch) {
  const ArchiveFile& destination = output.destination;
  const bool is_tar = output.type == BuildOutput::Type::tar;
  const auto write = [&](BorrowedFd file) {
    worker.ask<images::OutputWritten>(images::WriteOutput{layers, is_tar, epoch}, {&file, 1});
  };
  if (destination.descriptor >= 0) {
    return in_context("writing the output", [&] { write(BorrowedFd(destination.descriptor)); });
  }
  in_context("writing " + quote(destination.path.native()), [&] {
    is_tar ? write_output_file(destination.path, write)
           : write(ensure_directory(current_directory, destination.path, 0777));
  });
}

}  // namespace hutch::build
