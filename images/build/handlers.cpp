#include "images/build/handlers.hpp"

#include <ctime>

#include "base/error.hpp"
#include "base/files.hpp"
#include "images/build/archive.hpp"
#include "images/build/digest_index.hpp"
#include "images/build/output.hpp"
#include "images/build/placer.hpp"
#include "images/build/requests.hpp"
#include "images/build/source_reader.hpp"
#include "images/registry/url_download.hpp"
#include "images/stream/decompress.hpp"
#include "images/stream/hasher.hpp"

namespace hutch::images {
namespace {

MergedDirectory merge_layers(const FilesWorker& worker, std::span<const Digest> diff_ids) {
  const std::vector<Fd> layers = worker.open_layers(diff_ids);
  return {{layers.begin(), layers.end()}, worker.attributes};
}

SourceTree open_origin(const FilesWorker& worker, const Origin& origin) {
  return origin.layers ? SourceTree(merge_layers(worker, *origin.layers)) : SourceTree(origin);
}

LayerStack stack_at(const FilesWorker& worker, const std::string& directory) {
  std::vector<Fd> alone;
  alone.push_back(open_directory(current_directory, directory));
  return {std::move(alone), worker.attributes};
}

Placer::Fill content_of(SourceFile* file) {
  return [file](SparseFile& copy) { file->read_into(&copy); };
}

ContextUnpacked unpack_context(const FilesWorker& worker, const UnpackContext& request,
                               BorrowedFd input) {
  StreamSource stream(input);
  PeekedSource peeked(stream, tar_header_size);
  // A tar without entries is all zeros.
  if (!may_be_archive(peeked.start()) && !peeked.start().starts_with('\0')) {
    return {in_context("it holds no tar, and as a Dockerfile",
                       [&] { return read_all(peeked, request.largest_dockerfile); })};
  }
  // Docker's clients leave the marker out when they add a Dockerfile to the tar. Their context
  // comes through a socket, which tells of a cut by a reset.
  const bool needs_end_marker = !S_ISSOCK(status_of(input).st_mode);
  extract_archive(
      worker.launcher, peeked,
      {[&] { return stack_at(worker, request.directory); }, FileOwner(), true, needs_end_marker},
      worker.warnings);
  return {};
}

SourceHashed hash_source(const FilesWorker& worker, const HashSource& request) {
  return {read_source(worker.finder.own(), open_origin(worker, request.origin), request.origin,
                      request.source)};
}

SourceHashed bind_source(const FilesWorker& worker, const BindSource& request) {
  const LayerStack stack = stack_at(worker, request.directory);
  Placer placer(stack, {BindSource::bound_name}, worker.warnings);
  const auto place = [&](const SourceEntry& entry, const Metadata& metadata, SourceFile* file) {
    placer.add(entry, metadata, content_of(file));
    if (entry.path.empty() && S_ISDIR(metadata.mode)) {
      placer.describe_destination(metadata);
    }
  };
  Digest digest = read_source(worker.finder.own(), open_origin(worker, request.origin),
                              request.origin, request.source, place);
  placer.finish();
  return {std::move(digest)};
}

/// If the file is no archive, it is left at its start.
bool try_unpack(const FilesWorker& worker, Placer& placer, SourceFile& file) {
  const bool is_archive = placer.try_add_archive(worker.launcher, file);
  if (!is_archive) {
    file.rewind();
  }
  return is_archive;
}

void place_download(const FilesWorker& worker, Placer& placer, const CopySource& source) {
  Fd opened = open_file(current_directory, source.content, O_RDONLY);
  const struct stat status = status_of(opened);
  std::vector<char> buffer(chunk_size);
  SourceFile file(std::move(opened), status, buffer);
  if (!source.unpacks || !try_unpack(worker, placer, file)) {
    placer.add_file(source.name, {.mode = S_IFREG | 0600, .modified = {source.modified}},
                    content_of(&file));
  }
}

/// Returns the source's digest.
Digest place_source(const FilesWorker& worker, Placer& placer, const SourceTree& tree,
                    const Origin& origin, const CopySource& source) {
  if (source.kind == CopySource::Kind::text) {
    placer.add_file(source.name, {.mode = S_IFREG | 0644, .modified = {std::time(nullptr)}},
                    [&](SparseFile& file) { file.append(source.content); });
    return source.digest;
  }
  if (source.kind == CopySource::Kind::download) {
    place_download(worker, placer, source);
    return source.digest;
  }
  const auto place = [&](const SourceEntry& entry, const Metadata& metadata, SourceFile* file) {
    const bool may_unpack = source.unpacks && entry.path.empty() && file != nullptr;
    if (!may_unpack || !try_unpack(worker, placer, *file)) {
      placer.add(entry, metadata, content_of(file));
    }
  };
  return read_source(worker.finder.own(), tree, origin, source, place);
}

Copied copy_sources(const FilesWorker& worker, const CopySources& request) {
  const SourceTree tree = open_origin(worker, request.origin);
  std::vector<Digest> digests;
  Digest diff_id = worker.add_layer(request.below, [&](const LayerStack& stack) {
    Placer placer(stack, request.placement, worker.warnings);
    for (const CopySource& source : request.sources) {
      digests.push_back(place_source(worker, placer, tree, request.origin, source));
    }
    placer.finish();
  });
  return {std::move(diff_id), combine_digests(digests)};
}

DirectoryAdded add_directory(const FilesWorker& worker, const AddDirectory& request) {
  const SourceTree image(merge_layers(worker, request.below));
  if (const auto node = image.resolve(request.path); node && node->is_directory()) {
    return {};
  }
  Placement placement{request.path, request.owner};
  try {
    resolve_owner(request.owner, image);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) {
      throw;
    }
    // USER may name an account that a later step creates. BuildKit leaves the directory to root.
    placement.chown.clear();
  }
  return {worker.add_layer(request.below, [&](const LayerStack& stack) {
    Placer placer(stack, placement, worker.warnings);
    placer.enter_destination();
    placer.finish();
  })};
}

DownloadState download(const DownloadUrl& request, Fd file, const Channel& caller) {
  const auto judge = [&](const Destination& server) {
    caller.send(DownloadState{server.host, server.port, server.address});
    if (const auto verdict = caller.expect<DownloadVerdict>(); !verdict.refusal.empty()) {
      fail(ErrorCode::failed, "{}", verdict.refusal);
    }
  };
  Progress unseen{BorrowedFd()};
  const DownloadedFile downloaded = download_url(request.url, file, judge, unseen);
  FileSource content(std::move(file));
  return {.digest = hash_all(content), .modified = downloaded.modified.value_or(0)};
}

OutputWritten write_output(const FilesWorker& worker, const WriteOutput& request,
                           BorrowedFd output) {
  const MergedDirectory root = merge_layers(worker, request.layers);
  request.is_tar ? write_merged_tar(root, output, request.epoch)
                 : write_merged_files(root, output, request.epoch, worker.warnings);
  return {};
}

}  // namespace

bool serve_files_request(const FilesWorker& worker, Message& request, const Channel& caller) {
  if (request.is<UnpackContext>()) {
    caller.send(unpack_context(worker, request.as<UnpackContext>(), request.take_fd()));
  } else if (request.is<HashSource>()) {
    caller.send(hash_source(worker, request.as<HashSource>()));
  } else if (request.is<BindSource>()) {
    caller.send(bind_source(worker, request.as<BindSource>()));
  } else if (request.is<CopySources>()) {
    caller.send(copy_sources(worker, request.as<CopySources>()));
  } else if (request.is<AddDirectory>()) {
    caller.send(add_directory(worker, request.as<AddDirectory>()));
  } else if (request.is<DownloadUrl>()) {
    caller.send(download(request.as<DownloadUrl>(), request.take_fd(), caller));
  } else if (request.is<WriteOutput>()) {
    caller.send(write_output(worker, request.as<WriteOutput>(), request.take_fd()));
  } else {
    return false;
  }
  return true;
}

}  // namespace hutch::images
