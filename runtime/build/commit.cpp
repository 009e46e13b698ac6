#include "runtime/build/commit.hpp"

#include "base/text.hpp"
#include "images/labels.hpp"
#include "images/reference.hpp"
#include "runtime/build/instructions.hpp"
#include "runtime/sandbox/client/changes.hpp"
#include "runtime/sandbox/plan/process.hpp"

namespace hutch::sandbox {

images::NamedImage commit(const Handle& sandbox, const CommitOptions& options) {
  const Store& store = sandbox.store();
  const Record& record = sandbox.record();
  record.require_intact();
  const std::string name = options.name.empty() ? "" : images::canonical_tag(options.name);
  std::vector<std::string> environment = record.image_config.env;
  for (const std::string& instruction : options.changes) {
    in_context("a change", [&] {
      check_text(instruction);
      set_variables(environment, parse_instruction(instruction, environment));
    });
  }

  const images::Store images(store.directory(), record.image_stores);
  std::optional<images::Digest> id;
  try {
    // The image gets its name only once it is known to be right. Until then, no prune may run.
    const images::PinnedImage base = images.acquire({record.image_id, images::PullPolicy::never});
    with_changes(sandbox, options.pause, [&](const Changes& changes) {
      images::CommitJob job{.base = images::Digest::parse(changes.image_id),
                            .upper = changes.upper,
                            .mount_points = changes.mount_points,
                            .config = changes.config,
                            .author = options.author,
                            .comment = options.comment};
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

}  // namespace hutch::sandbox
