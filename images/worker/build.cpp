#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/remove_tree.hpp"
#include "base/text.hpp"
#include "images/build/handlers.hpp"
#include "images/build_jobs.hpp"
#include "images/worker/handlers.hpp"
#include "images/worker/transaction.hpp"

namespace hutch::images {
namespace {

void apply_ownership(BorrowedFd file, const Ownership& ownership) {
  // A user without subordinate ids has only root, which then owns the files of layers too.
  if (::fchown(file.get(), ownership.uid, ownership.gid) < 0 && errno != EINVAL) {
    fail_errno("give a mount to {}:{}", ownership.uid, ownership.gid);
  }
  check(::fchmod(file.get(), ownership.mode & ALLPERMS), "set the mode of a mount");
}

/// Answers the requests of images/build_jobs.hpp.
class BuildSession {
 public:
  BuildSession(const Context& context, const BuildJob& job)
      : context_(context), epoch_(job.epoch), transaction_(context) {}

  void answer(Message& request, const Channel& caller) {
    if (request.is<LocateLayers>()) {
      caller.send(LayerPaths{transaction_.layer_paths(request.as<LocateLayers>().layers),
                             transaction_.attributes() == OverlayAttributes::user});
    } else if (request.is<AdoptUpper>()) {
      const auto job = request.as<AdoptUpper>();
      caller.send(LayerAdded{transaction_.adopt_layer(
          job.below, job.upper, {exclusions_of(job.mount_points, job.left_out), epoch_})});
    } else if (request.is<PublishSteps>()) {
      caller.send(publish(request.as<PublishSteps>()));
    } else if (request.is<SetOwnership>()) {
      apply_ownership(request.take_fd(), request.as<SetOwnership>().ownership);
      caller.send(Done{});
    } else if (request.is<WriteMountFile>()) {
      caller.send(write_mount_file(request.as<WriteMountFile>()));
    } else if (request.is<CreateCacheMount>()) {
      caller.send(create_cache_mount(request.as<CreateCacheMount>()));
    } else if (!serve_files_request(files_worker(), request, caller)) {
      fail(ErrorCode::failed, "the image worker does not know the request {}", quote(request.name));
    }
  }

 private:
  FilesWorker files_worker() {
    return {context_.finder,
            context_.launcher,
            context_.warnings,
            transaction_.attributes(),
            [this](std::span<const Digest> layers) { return transaction_.open_layers(layers); },
            [this](std::span<const Digest> below, const FilesWorker::Fill& fill) {
              return add_layer(below, fill);
            }};
  }

  [[nodiscard]] std::string in_scratch(const std::string& name) const {
    return transaction_.scratch_path() + "/" + name;
  }

  Digest add_layer(std::span<const Digest> below, const FilesWorker::Fill& fill) {
    const std::string name = random_hex(16);
    std::vector<Fd> layers = transaction_.open_layers(below);
    layers.push_back(ensure_directory(transaction_.scratch(), name, 0755));
    fill({std::move(layers), transaction_.attributes()});
    Digest diff_id = transaction_.adopt_layer(below, in_scratch(name), {.latest_time = epoch_});
    remove_tree(transaction_.scratch(), name);
    return diff_id;
  }

  Done publish(const PublishSteps& job) {
    std::vector<NamedImage> images;
    if (!job.config.empty()) {
      const Digest id = transaction_.add_image(job.config);
      if (job.trusted) {
        transaction_.trust(id);
      }
      for (const std::string& name : job.names) {
        images.push_back({id, name});
      }
    }
    transaction_.publish(images);
    return {std::move(images), std::exchange(context_.warnings, {}).all()};
  }

  [[nodiscard]] MountSource write_mount_file(const WriteMountFile& job) const {
    const std::string name = random_hex(16);
    const Fd file = open_file(transaction_.scratch(), name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    write_all(file, job.content);
    apply_ownership(file, job.ownership);
    return {in_scratch(name)};
  }

  /// The directory is complete before it gets its name, so a killed build leaves no half of one.
  [[nodiscard]] MountSource create_cache_mount(const CreateCacheMount& job) const {
    const std::string source = job.seed.empty() ? in_scratch(random_hex(16)) : job.seed;
    if (job.seed.empty()) {
      check(::mkdir(source.c_str(), 0700), "create a cache");
    }
    if (!S_ISDIR(try_status_of(current_directory, source).value().st_mode)) {
      fail(ErrorCode::invalid_argument, "the source of a cache must be a directory");
    }
    apply_ownership(open_directory(current_directory, source), job.ownership);
    if (::renameat2(AT_FDCWD, source.c_str(), AT_FDCWD, job.path.c_str(), RENAME_NOREPLACE) < 0 &&
        errno != EEXIST) {
      fail_errno("create a cache");
    }
    return {job.path};
  }

  const Context& context_;
  std::optional<std::int64_t> epoch_;
  Transaction transaction_;
};

}  // namespace

void serve_build(const Context& context, const BuildJob& job, const Channel& caller) {
  BuildSession session(context, job);
  while (std::optional<Message> request = caller.try_receive()) {
    try {
      session.answer(*request, caller);
    } catch (const std::exception&) {
      caller.send_error(explained(current_error()));
    }
  }
}

}  // namespace hutch::images
