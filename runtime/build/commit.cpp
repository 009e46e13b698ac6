#include "runtime/build/commit.hpp"

#include <algorithm>
#include <functional>

#include "images/labels.hpp"
#include "images/reference.hpp"
#include "runtime/build/dockerfile/config_editor.hpp"
#include "runtime/build/image_events.hpp"
#include "runtime/sandbox/client/consistency.hpp"
#include "runtime/sandbox/client/shared_layers.hpp"
#include "runtime/sandbox/plan/process.hpp"
#include "runtime/sandbox/state/journal.hpp"
#include "runtime/sandbox/state/service.hpp"
#include "runtime/workspace/draft.hpp"
#include "runtime/workspace/layers.hpp"

namespace hutch::build {
namespace {

/// Calls `commit` with a job for the sandbox's writable layer, under the rules of `read_files`.
void with_commit_job(const sandbox::Handle& sandbox, bool pause,
                     const std::function<void(images::CommitJob&)>& commit) {
  const sandbox::Consistency consistency =
      pause ? sandbox::Consistency::frozen : sandbox::Consistency::no_copies_in;
  sandbox::read_files(sandbox, consistency, [&](const sandbox::Handle::Locked& locked) {
    const sandbox::Record& record = locked.record;
    record.require_intact();
    if (pause) {
      sandbox::require_frozen(locked);
    }
    images::CommitJob job{.base = images::Digest::parse(record.image_id),
                          .upper = locked.directory.path() + "/upper",
                          .mount_points = sandbox::mount_points_of(record)};
    // A commit is one layer, which must not hold what a fork has deleted of its snapshot.
    std::optional<workspace::Draft> whole;
    if (workspace::lies_on_layers(job.upper)) {
      const std::string path = whole.emplace(sandbox.store().directory()).path();
      perform_as_root(
          workspace::Clone{{sandbox::plan_whole_upper(sandbox.store(), record, job.upper, path)}});
      job.upper = path;
    }
    commit(job);
  });
}

void require_valid(const HealthCheck& check) {
  if (!sandbox::has_command(check) && check.test != std::vector<std::string>{"NONE"}) {
    fail(ErrorCode::invalid_argument,
         "a health check's test is NONE, or CMD or CMD-SHELL and a command");
  }
  const auto shortest =
      std::min({check.interval, check.timeout, check.start_period, check.start_interval});
  if (shortest.count() < 0 || check.retries < 0) {
    fail(ErrorCode::invalid_argument, "a health check's times and retries cannot be negative");
  }
}

images::RunConfig config_for_commit(const sandbox::Record& record, const CommitOptions& options) {
  images::RunConfig config = sandbox::run_config_of(record);
  // The variables that were given at run time are left out, since they are often secrets.
  config.env = record.image_config.env;
  for (const auto& [name, value] : options.labels) {
    dockerfile::set_label(config, name, value);
  }
  if (options.health_check) {
    require_valid(*options.health_check);
    config.healthcheck = options.health_check;
  }
  if (!options.env.empty()) {
    dockerfile::Budget budget;
    dockerfile::ConfigEditor editor(std::move(config), '\\', budget);
    for (const auto& [name, value] : options.env) {
      editor.set_env(name, value);
    }
    config = editor.config();
  }
  dockerfile::apply_changes(options.changes, config);
  config.labels[images::label::committed] = "1";
  return config;
}

}  // namespace

images::NamedImage commit(const sandbox::Handle& sandbox, const CommitOptions& options) {
  const sandbox::Store& store = sandbox.store();
  const sandbox::Record& record = sandbox.record();
  record.require_intact();
  const std::string name = options.name.empty() ? "" : images::canonical_tag(options.name);
  const images::RunConfig config = config_for_commit(record, options);

  const images::Store images(store.directory(), record.image_stores);
  std::optional<images::Digest> id;
  try {
    // The image is tagged only once it is known to be consistent. The pin blocks a prune until
    // then.
    const images::PinnedImage base = images.acquire({record.image_id, images::PullPolicy::never});
    with_commit_job(sandbox, options.pause, [&](images::CommitJob& job) {
      job.author = options.author;
      job.comment = options.comment;
      job.config = config;
      id = images.commit(job, options.verbosity).id;
    });
    sandbox::record_event(store.directory(), record, "commit",
                          {{"comment", options.comment}, {"imageID", id->text()}});
    if (!name.empty()) {
      images.tag(id->text(), name);
      record_image_event(store.directory(), "tag", id->text(), name);
    }
    return {*id, name};
  } catch (const std::exception&) {
    if (id) {
      images.remove(id->text(), false, store.image_users());
    }
    throw;
  }
}

void export_rootfs(const sandbox::Handle& sandbox, const ArchiveFile& archive) {
  const sandbox::Record record = sandbox.current_record();
  record.require_intact();
  const images::Store images(sandbox.store().directory(), record.image_stores);
  const images::PinnedImage base = images.acquire({record.image_id, images::PullPolicy::never});
  // With two steps, the sandbox need not stay paused until a slow reader has taken the whole tar.
  Fd changes;
  with_commit_job(sandbox, !record.cgroups.unified.empty(),
                  [&](const images::CommitJob& job) { changes = images.pack(job); });
  images.flatten(images::Digest::parse(record.image_id), changes, archive);
  sandbox::record_event(sandbox.store().directory(), record, "export");
}

}  // namespace hutch::build
