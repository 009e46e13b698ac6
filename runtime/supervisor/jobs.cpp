#include "runtime/supervisor/jobs.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/timestamp.hpp"

// The table of jobs. What their clients ask for is in job_requests.cpp.
namespace hutch::sandbox {
namespace {

constexpr std::ptrdiff_t most_running_jobs = 256;
constexpr int most_ended_jobs = 64;

}  // namespace

void Jobs::advance() {
  step_clients();
  clients_.remove_if([](const Client& client) { return !client.connection.connected(); });
  jobs_.remove_if([](const std::shared_ptr<SupervisedJob>& job) {
    job->release_if_over();
    if (!(job->is_forgotten || job->failure()) || job.use_count() > 1) {
      return false;
    }
    // What it has left running may go on writing, and would die if its pipe were closed.
    job->discard_log();
    return job->is_over();
  });
}

void Jobs::set_frozen(bool frozen) {
  for (const auto& job : jobs_) {
    job->set_frozen(frozen);
  }
}

void Jobs::end_all() {
  for (const auto& job : jobs_) {
    job->end();
  }
  // Those who follow a log get the rest unasked, since we may be gone when they ask.
  for (Client& client : clients_) {
    client.wants_output = true;
  }
  step_clients();
  clients_.clear();
}

bool Jobs::has_undelivered_output() const {
  return std::ranges::any_of(jobs_, &SupervisedJob::has_undelivered_output);
}

std::shared_ptr<SupervisedJob> Jobs::find(const protocol::JobKey& key) const {
  const auto found = std::ranges::find_if(
      jobs_, [&](const auto& job) { return job->has_started() && job->matches(key); });
  if (found == jobs_.end()) {
    fail(ErrorCode::not_found, "the sandbox {} has no {} {}{}", quote(record_.name),
         name_of(key.kind), quote(key.name), key.serial == 0 ? "" : " any more");
  }
  return *found;
}

std::shared_ptr<SupervisedJob> Jobs::find_alive(const protocol::JobKey& key) const {
  const auto found = std::ranges::find_if(
      jobs_, [&](const auto& job) { return job->is_alive() && job->matches(key); });
  return found == jobs_.end() ? nullptr : *found;
}

protocol::JobList Jobs::list(const protocol::JobKey& key) const {
  protocol::JobList answer;
  for (const auto& job : jobs_) {
    if (job->has_started() &&
        job->matches(key.name.empty() ? protocol::JobKey{key.kind, job->key().name} : key)) {
      answer.jobs.push_back(job->status());
    }
  }
  return answer;
}

std::shared_ptr<SupervisedJob> Jobs::start(protocol::SpawnJob request) {
  container::Container& container = host_.container();
  if (std::ranges::count_if(jobs_, &SupervisedJob::is_alive) >= most_running_jobs) {
    fail(ErrorCode::conflict, "the sandbox {} already runs {} jobs, which is the most; end some",
         quote(record_.name), most_running_jobs);
  }
  if (request.key.name.empty()) {
    request.key.name = choose_name(request.key.kind);
  }
  // The clock keeps a handle from an earlier supervisor from matching.
  last_serial_ = std::max(last_serial_ + 1, static_cast<std::uint64_t>(now_in_nanoseconds()));
  SupervisedJob::Events events{.started =
                                   [this](const SupervisedJob& job) {
                                     ++jobs_started_;
                                     make_room_for(job);
                                     step_clients();
                                   },
                               .active = host_.on_activity};
  if (request.key.kind == protocol::JobKind::kernel) {
    events.active = [] {};
  }
  return jobs_.emplace_back(std::make_shared<SupervisedJob>(loop_, reaper_, container, record_,
                                                            request, last_serial_, events));
}

std::string Jobs::choose_name(protocol::JobKind kind) const {
  for (std::uint64_t number = jobs_started_ + 1;; ++number) {
    const protocol::JobKey key{kind, fmt::format("{}-{}", name_of(kind), number)};
    if (std::ranges::none_of(jobs_, [&](const auto& job) { return job->matches(key); })) {
      return key.name;
    }
  }
}

void Jobs::make_room_for(const SupervisedJob& started) {
  int ended = 0;
  for (auto newest = jobs_.end(); newest != jobs_.begin();) {
    SupervisedJob& job = **--newest;
    if (job.exit() && !job.is_forgotten) {
      job.is_forgotten = job.matches(started.key()) || ++ended > most_ended_jobs;
    }
  }
}

}  // namespace hutch::sandbox
