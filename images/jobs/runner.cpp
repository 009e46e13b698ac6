#include "images/jobs/runner.hpp"

#include <sys/socket.h>

#include "base/error.hpp"
#include "base/helper.hpp"
#include "base/interrupt.hpp"
#include "base/io.hpp"
#include "base/spawn.hpp"

namespace hutch::images {

Done run_worker(const Setup& setup, Verbosity verbosity,
                const std::function<void(const Channel&)>& give_job) {
  auto [channel, workers_end] = Channel::open_to("the image worker");
  const BorrowedFd progress = verbosity == Verbosity::progress ? standard_error : BorrowedFd();
  // If we are killed, the channel closes, and the worker undoes the job.
  Child worker = spawn({.argv = {helper_path("hutch-images")},
                        .fds = {{}, {}, progress, workers_end},
                        .new_session = true,
                        .as_namespace_root = true,
                        .logs = true});
  workers_end.reset();
  channel.send(setup);
  try {
    give_job(channel);
    wait_interruptibly(channel.fd());
  } catch (const std::exception&) {
    // Killing the worker would leave its job's files and programs behind.
    ::shutdown(channel.fd().get(), SHUT_RDWR);
    worker.wait();
    throw;
  }
  Done done = channel.expect<Done>();
  worker.wait();

  if (verbosity != Verbosity::silent) {
    for (const std::string& warning : done.warnings) {
      write_all(standard_error, fmt::format("hutch: warning: {}\n", warning));
    }
  }
  return done;
}

}  // namespace hutch::images
