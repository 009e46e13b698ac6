// hutch-images does one job of images/jobs/jobs.hpp, for whoever holds the other end of its
// channel.

#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/channel.hpp"
#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/helper.hpp"
#include "base/io.hpp"
#include "images/reference.hpp"
#include "images/scratch.hpp"
#include "images/worker/handlers.hpp"

namespace hutch::images {
namespace {

std::vector<NamedImage> dispatch(const Context& context, Message& job) {
  if (job.is<BuildJob>() || job.is<CommitJob>() || job.is<PackJob>() || job.is<FlattenJob>()) {
    // A walk of merged layers holds a descriptor for each layer at each level of a path. The other
    // jobs keep the limit, since they may start programs that would inherit it.
    raise_descriptor_limit();
  }
  if (job.is<LoadJob>()) {
    return load(context, job.as<LoadJob>(), job.take_fd());
  }
  if (job.is<ImportJob>()) {
    return {import_rootfs(context, job.as<ImportJob>(), job.take_fd())};
  }
  if (job.is<CommitJob>()) {
    return {commit(context, job.as<CommitJob>())};
  }
  if (job.is<CopyJob>()) {
    return {copy_image(context, job.as<CopyJob>())};
  }
  if (job.is<PullJob>() || job.is<PushJob>() || job.is<FindRemoteJob>()) {
    context.progress.send_notes_to(job.take_fd());
  }
  if (job.is<PullJob>()) {
    const auto request = job.as<PullJob>();
    return {Reference::parse(request.image_name).is_built_in() ? build_recipe(context, request)
                                                               : pull(context, request)};
  }
  if (job.is<SaveJob>()) {
    save(context, job.as<SaveJob>(), job.take_fd());
  } else if (job.is<ConvertJob>()) {
    convert(context);
  } else if (job.is<PackJob>()) {
    pack(context, job.as<PackJob>().commit, job.take_fd());
  } else if (job.is<FlattenJob>()) {
    Fd layer = job.take_fd();
    flatten(context, job.as<FlattenJob>(), std::move(layer), job.take_fd());
  } else if (job.is<BuildJob>()) {
    serve_build(context, job.as<BuildJob>(), Channel(job.take_fd(), "the build"));
  } else if (job.is<PushJob>()) {
    push(context, job.as<PushJob>());
  } else if (job.is<FindRemoteJob>()) {
    find_remote(context, job.as<FindRemoteJob>());
  } else if (job.is<CheckLoginJob>()) {
    check_login(context, job.as<CheckLoginJob>());
  } else if (job.is<LoginJob>()) {
    login(context, job.as<LoginJob>());
  } else {
    logout(context, job.as<LogoutJob>());
  }
  return {};
}

/// Sends its result to `guard`.
[[noreturn]] void run_job(const Finder& finder, Message& job, const Channel& guard) {
  try {
    const Launcher launcher;
    const FileLock no_removals = finder.own().lock(FileLock::Mode::shared);
    Progress progress(standard_error);
    Warnings warnings;
    std::vector<NamedImage> images = dispatch({finder, launcher, progress, warnings}, job);
    guard.send(Done{std::move(images), warnings.all()});
  } catch (const std::exception&) {
    guard.send_error(explained(current_error()));
  }
  ::_exit(0);
}

/// Runs the job in a child with its own process group. This process then cleans up if the job
/// crashes, or kills it if the caller goes away.
Done guard_job(const Finder& finder, Message job, const Channel& caller) {
  auto [answers, jobs_end] = Channel::open_to("the image worker");
  check(::prctl(PR_SET_CHILD_SUBREAPER, 1), "adopt the job's programs");
  const pid_t pid = check(::fork(), "start the job");
  ::setpgid(pid, pid);
  if (pid == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::close(caller.fd().get());
    run_job(finder, job, Channel(std::move(jobs_end), "the job's guard"));
  }
  jobs_end.reset();
  job.fds.clear();

  std::array<pollfd, 2> ends = {{{answers.fd().get(), POLLIN}, {caller.fd().get(), POLLIN}}};
  wait_for_any(ends);
  ::kill(-pid, SIGKILL);
  while (retry_interrupted([&] { return ::waitpid(-pid, nullptr, 0); }) > 0) {
  }
  if (const auto answer = answers.try_receive()) {
    return answer->as<Done>();
  }
  remove_abandoned_scratch(finder.own());
  fail(ErrorCode::failed, "the image worker crashed or was killed; try again");
}

void serve_caller(const Channel& caller) {
  ::umask(022);
  const auto setup = caller.expect<Setup>();
  Message job = caller.receive();
  // The log is found through the parent's pid, so the first line must come before the fork.
  HUTCH_DEBUG("received the job '{}'", job.name);
  const Finder finder(StoreDirectory::open(setup.store), setup.read_only_stores);
  caller.send(guard_job(finder, std::move(job), caller));
}

}  // namespace

Error explained(const Error& error) {
  if (error.error_number() == ENOSPC || error.error_number() == EDQUOT) {
    return with_advice(error, "make room, perhaps with 'hutch prune', and try again");
  }
  return error;
}

}  // namespace hutch::images

int main() {
  return hutch::run_helper("the caller", hutch::images::serve_caller);
}
