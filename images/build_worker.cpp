#include "images/build_worker.hpp"

#include <sys/socket.h>

#include "base/error.hpp"
#include "base/helper.hpp"
#include "base/interrupt.hpp"
#include "images/build_jobs.hpp"

namespace hutch::images {

BuildWorker::~BuildWorker() {
  try {
    if (running_) {
      stop();
      running_->process.wait();
    }
  } catch (const std::exception&) {
    // The next job deletes what this one has left.
  }
}

const Channel& BuildWorker::channel() {
  if (!running_) {
    auto [job, workers_job] = Channel::open_to("the image worker");
    auto [requests, workers_requests] = Channel::open_to("the image worker");
    Child process = spawn({.argv = {helper_path("hutch-images")},
                           .fds = {{}, {}, {}, workers_job},
                           .new_session = true,
                           .as_namespace_root = true,
                           .logs = true});
    workers_job.reset();
    job.send(setup_);
    job.send(BuildJob{epoch_}, {workers_requests});
    running_.emplace(Running{std::move(job), std::move(requests), std::move(process)});
  }
  return running_->requests;
}

Message BuildWorker::receive() {
  try {
    wait_interruptibly(running_->requests.fd());
  } catch (const std::exception&) {
    stop();
    throw;
  }
  std::optional<Message> answer = running_->requests.try_receive();
  if (!answer) {
    // The job has ended, and this throws the reason.
    running_->job.expect<Done>();
    fail(ErrorCode::failed, "the image worker has ended; try again");
  }
  return std::move(*answer);
}

/// Killing the worker would leave its job's files and programs behind.
void BuildWorker::stop() const {
  ::shutdown(running_->job.fd().get(), SHUT_RDWR);
  ::shutdown(running_->requests.fd().get(), SHUT_RDWR);
}

}  // namespace hutch::images
