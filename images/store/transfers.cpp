// The parts of Store that talk to registries.

#include <algorithm>

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "images/jobs/registry_jobs.hpp"
#include "images/jobs/runner.hpp"
#include "images/reference.hpp"
#include "images/store.hpp"

namespace hutch::images {
namespace {

/// Takes a job's notes on the calling thread.
struct NoteReader {
  TransferCallback on_progress;
  std::vector<RemoteImage> images;

  template <class Job>
  Done run(const Setup& setup, const Job& job, Verbosity verbosity) {
    return run_worker(setup, verbosity, [&](const Channel& worker) {
      auto [notes, workers_end] = Channel::open_to("the image worker");
      worker.send(job, {workers_end});
      workers_end.reset();
      while (take_one(notes)) {
      }
    });
  }

  bool take_one(const Channel& notes) {
    throw_if_interrupted();
    wait_interruptibly(notes.fd());
    const std::optional<Message> note = notes.try_receive();
    if (note && note->is<RemoteImageNote>()) {
      images.push_back(note->as<RemoteImageNote>().image);
    } else if (note && on_progress) {
      on_progress(note->as<TransferNote>().event);
    }
    return note.has_value();
  }
};

void refuse_built_in_name(const Reference& reference) {
  if (reference.is_built_in()) {
    fail(ErrorCode::invalid_argument,
         "{} is built in, and no registry has it; 'hutch tag' gives it a name in a registry",
         quote(reference.familiar()));
  }
}

std::vector<std::string> tags_in_repository(const Finder& finder, const Reference& wanted) {
  std::vector<std::string> tags;
  for (const ImageInfo& image : finder.list()) {
    for (const std::string& name : image.names) {
      const Reference own = Reference::parse(name);
      if (!own.digest && own.registry == wanted.registry && own.repository == wanted.repository) {
        tags.push_back(name);
      }
    }
  }
  if (tags.empty()) {
    fail(ErrorCode::not_found, "the store has no tag of {}; 'hutch tag' gives an image one",
         quote(wanted.familiar_repository()));
  }
  std::ranges::sort(tags);
  return tags;
}

}  // namespace

NamedImage Store::pull(PullJob job, Verbosity verbosity) const {
  const Reference reference = Reference::parse(job.image_name);
  job.image_name = reference.canonical();
  const char* action = reference.is_built_in() ? "building" : "pulling";
  return in_context(fmt::format("{} {}", action, quote(reference.familiar())), [&] {
    return NoteReader{job.options.on_progress}.run(setup_, job, verbosity).images.at(0);
  });
}

std::vector<RemoteImage> Store::push(const std::string& name, const PushOptions& options,
                                     Verbosity verbosity) const {
  const Reference reference = Reference::parse(name);
  refuse_built_in_name(reference);
  if (reference.digest) {
    fail(ErrorCode::invalid_argument, "cannot push {}: the registry gives the digest; name a tag",
         quote(name));
  }
  if (options.all_tags && name.ends_with(":" + reference.tag)) {
    fail(ErrorCode::invalid_argument, "to push all tags, give {} without one", quote(name));
  }

  const FileLock no_removals = pin();
  PushJob job{.options = options.registry};
  // A canonical name is never taken for the start of an id.
  for (const std::string& tag : options.all_tags ? tags_in_repository(finder_, reference)
                                                 : std::vector{reference.canonical()}) {
    const Found found = finder_.find(tag);
    found.record.require_intact();
    job.images.push_back({found.record.id, tag});
  }
  NoteReader notes{options.on_progress};
  const std::string shown =
      options.all_tags ? reference.familiar_repository() : reference.familiar();
  in_context("pushing " + quote(shown), [&] { notes.run(setup_, job, verbosity); });
  return std::move(notes.images);
}

RemoteImage Store::find_remote(const std::string& name, const RegistryOptions& options) const {
  const Reference reference = Reference::parse(name);
  refuse_built_in_name(reference);
  NoteReader notes;
  in_context("looking up " + quote(reference.familiar()), [&] {
    notes.run(setup_, FindRemoteJob{reference.canonical(), options}, Verbosity::silent);
  });
  return notes.images.at(0);
}

void Store::check_login(const std::string& registry, const RegistryCredentials& credentials,
                        const RegistryOptions& options) const {
  CheckLoginJob job{canonical_registry(registry), options};
  job.options.credentials = {{job.registry, credentials}};
  in_context("logging in to " + job.registry, [&] { run_job(setup_, job, Verbosity::silent); });
}

void Store::login(LoginJob job, Verbosity verbosity) const {
  job.registry = canonical_registry(job.registry);
  in_context("logging in to " + job.registry, [&] { run_job(setup_, job, verbosity); });
}

void Store::logout(LogoutJob job, Verbosity verbosity) const {
  job.registry = canonical_registry(job.registry);
  in_context("logging out of " + job.registry, [&] { run_job(setup_, job, verbosity); });
}

}  // namespace hutch::images
