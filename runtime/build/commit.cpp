#include "runtime/build/commit.hpp"

#include "base/text.hpp"
#include "images/labels.hpp"
#include "images/reference.hpp"
#include "runtime/build/instructions.hpp"
#include "runtime/sandbox/client/consistency.hpp"
#include "runtime/sandbox/plan/process.hpp"

namespace hutch::build {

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
    commit(job);
  });
}

images::NamedImage commit(const sandbox::Handle& sandbox, const CommitOptions& options) {
  const sandbox::Store& store = sandbox.store();
  const sandbox::Record& record = sandbox.record();
  record.require_intact();
  const std::string name = options.name.empty() ? "" : images::canonical_tag(options.name);
  std::vector<std::string> environment = record.image_config.env;
  for (const std::string& instruction : options.changes) {
    in_context("a change", [&] {
      check_text(instruction);
      sandbox::set_variables(environment, parse_instruction(instruction, environment));
    });
  }

  const images::Store images(store.directory(), record.image_stores);
  std::optional<images::Digest> id;
  try {
    // The image is tagged only once it is known to be consistent. The pin blocks a prune until
    // then.
    const images::PinnedImage base = images.acquire({record.image_id, images::PullPolicy::never});
    with_commit_job(sandbox, options.pause, [&](images::CommitJob& job) {
      job.author = options.author;
      job.comment = options.comment;
      job.config = sandbox::run_config_of(record);
      // The variables that were given at run time are left out, since they are often secrets.
      job.config.env = environment;
      job.config.labels.emplace(images::label::committed, "1");
      id = images.commit(job, options.verbosity).id;
    });
    if (!name.empty()) {
      images.tag(id->text(), name);
    }
    return {*id, name};
  } catch (const std::exception&) {
    if (id) {
      images.remove(id->text(), false, store.image_users());
    }
    throw;
  }
}

}  // namespace hutch::build
