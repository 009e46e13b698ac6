#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <memory>

#include "runtime/sandbox/state/record.hpp"
#include "runtime/supervisor/connection.hpp"
#include "runtime/supervisor/supervised_job.hpp"

namespace hutch::sandbox {

bool is_job_request(const Message& request);
/// Whether it only asks what is known of jobs, and so needs nothing of the sandbox.
bool is_job_query(const Message& request);

/// A sandbox's jobs, and the clients that wait for them. Nothing here blocks.
class Jobs {
 public:
  struct Host {
    /// Returns the container to start a command in. Throws if none can run now.
    std::function<container::Container&()> container;
    /// Called when a job has read or written, unless it is a kernel.
    std::function<void()> on_activity;
  };

  /// `record` must outlive this.
  Jobs(EventLoop& loop, container::Reaper& reaper, const Record& record, Host host)
      : loop_(loop), reaper_(reaper), record_(record), host_(std::move(host)) {}
  Jobs(const Jobs&) = delete;
  Jobs& operator=(const Jobs&) = delete;

  /// Takes the client over, and answers its request or sends it the error.
  void serve(Channel channel, const Message& request);
  /// Call it after each event.
  void advance();
  void set_frozen(bool frozen);
  /// Forgets every job. Call it before the container is destroyed.
  void end_all();

  /// Whether a client is waiting for a job, or is talking to one.
  [[nodiscard]] bool has_clients() const { return !clients_.empty(); }
  [[nodiscard]] bool has_undelivered_output() const;

 private:
  struct Client {
    Client(EventLoop& loop, Channel channel) : connection(loop, std::move(channel)) {}

    Connection connection;
    std::shared_ptr<SupervisedJob> job;
    /// Tries to answer, and returns whether the client has had its last answer.
    std::function<bool()> step;
    EventLoop::Watch deadline;
    /// While it follows a log: where the next piece begins, and whether it has asked for that.
    std::uint64_t log_offset = 0;
    bool wants_output = true;
    bool has_turn = false;
    protocol::TurnCleanup cleanup;
  };

  void dispatch(Client& client, const Message& request);
  void spawn(Client& client, const protocol::SpawnJob& request);
  [[nodiscard]] protocol::JobList list(const protocol::JobKey& key) const;
  void read_log(Client& client, const protocol::ReadJobLog& request);
  void wait(Client& client, const protocol::WaitForJob& request);
  void attach(Client& client, const protocol::AttachJob& request);
  void signal(Client& client, const protocol::SignalJob& request);
  /// Returns whether the client has got its turn.
  bool try_begin_turn(Client& client, const protocol::TakeTurn& request);
  /// Handles what a client sends after its request.
  static void hear(Client& client, const Message& message);
  static bool try_send_output(Client& client);
  static bool try_send_exit(Client& client);
  void step_clients();

  /// Throws unless such a job has started.
  [[nodiscard]] std::shared_ptr<SupervisedJob> find(const protocol::JobKey& key) const;
  /// Returns the job that is starting or running, or null.
  [[nodiscard]] std::shared_ptr<SupervisedJob> find_alive(const protocol::JobKey& key) const;
  std::shared_ptr<SupervisedJob> start(protocol::SpawnJob request);
  [[nodiscard]] std::string choose_name(protocol::JobKind kind) const;
  /// Forgets the job that had its name, and the oldest of too many that have ended.
  void make_room_for(const SupervisedJob& started);

  EventLoop& loop_;
  container::Reaper& reaper_;
  const Record& record_;
  Host host_;
  /// Both are in the order of their arrival.
  std::list<std::shared_ptr<SupervisedJob>> jobs_;
  std::list<Client> clients_;
  std::uint64_t last_serial_ = 0;
  std::uint64_t jobs_started_ = 0;
};

}  // namespace hutch::sandbox
