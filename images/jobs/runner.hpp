#pragma once

#include <functional>
#include <initializer_list>

#include "base/channel.hpp"
#include "images/jobs/jobs.hpp"

// These start an image worker for one job, and wait for its end. They obey the thread's interrupt
// check.
namespace hutch::images {

/// `give_job` sends the job. If it throws, the worker undoes what it has begun.
Done run_worker(const Setup& setup, Verbosity verbosity,
                const std::function<void(const Channel&)>& give_job);

template <class Job>
Done run_job(const Setup& setup, const Job& job, Verbosity verbosity,
             std::initializer_list<BorrowedFd> fds = {}) {
  return run_worker(setup, verbosity, [&](const Channel& worker) { worker.send(job, fds); });
}

}  // namespace hutch::images
