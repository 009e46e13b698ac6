#include <csignal>
#include <utility>

#include "base/error.hpp"
#include "runtime/supervisor/jobs.hpp"

// Serves the clients of jobs. A request that must wait leaves a `step`, which each event retries.
namespace hutch::sandbox {
namespace {

/// Returns false while the job is still starting, and throws if it could not.
bool has_come_up(const SupervisedJob& job) {
  if (job.failure()) {
    throw Error(*job.failure());
  }
  return job.has_started();
}

void answer_and_hang_up(Connection& connection, const auto& answer) {
  connection.send(answer);
  connection.hang_up();
}

}  // namespace

bool is_job_query(const Message& request) {
  return request.is<protocol::ListJobs>() || request.is<protocol::ReadJobLog>();
}

bool is_job_request(const Message& request) {
  return is_job_query(request) || request.is<protocol::SpawnJob>() ||
         request.is<protocol::WaitForJob>() || request.is<protocol::AttachJob>() ||
         request.is<protocol::SignalJob>() || request.is<protocol::RemoveJob>() ||
         request.is<protocol::CloseJobInput>() || request.is<protocol::TakeTurn>();
}

void Jobs::serve(Channel channel, const Message& request) {
  Client& client = clients_.emplace_back(loop_, std::move(channel));
  try {
    client.connection.listen(
        [&client](Connection& /*sender*/, const Message& message) { hear(client, message); });
    dispatch(client, request);
  } catch (const std::exception&) {
    client.connection.send_error(current_error());
  }
}

void Jobs::dispatch(Client& client, const Message& request) {
  if (request.is<protocol::SpawnJob>()) {
    spawn(client, request.as<protocol::SpawnJob>());
  } else if (request.is<protocol::ListJobs>()) {
    answer_and_hang_up(client.connection, list(request.as<protocol::ListJobs>().key));
  } else if (request.is<protocol::ReadJobLog>()) {
    read_log(client, request.as<protocol::ReadJobLog>());
  } else if (request.is<protocol::WaitForJob>()) {
    wait(client, request.as<protocol::WaitForJob>());
  } else if (request.is<protocol::CloseJobInput>()) {
    if (const auto job = find(request.as<protocol::CloseJobInput>().key); job->is_alive()) {
      job->streams().end_input();
    }
    answer_and_hang_up(client.connection, protocol::Done{});
  } else if (request.is<protocol::AttachJob>()) {
    attach(client, request.as<protocol::AttachJob>());
  } else if (request.is<protocol::SignalJob>()) {
    signal(client, request.as<protocol::SignalJob>());
  } else if (request.is<protocol::RemoveJob>()) {
    signal(client, {request.as<protocol::RemoveJob>().key, {SIGKILL, true, true}});
    client.job->is_forgotten = true;
  } else {
    client.step = [this, &client, turn = request.as<protocol::TakeTurn>()] {
      return (client.has_turn || try_begin_turn(client, turn)) && try_send_exit(client);
    };
  }
}

void Jobs::spawn(Client& client, const protocol::SpawnJob& request) {
  client.step = [this, &client, request] {
    if (!client.job) {
      const auto namesake = find_alive(request.key);
      if (namesake && namesake->is_doomed()) {
        return false;
      }
      if (namesake) {
        fail(ErrorCode::conflict, "the job {} is running already; kill it, or choose another name",
             quote(request.key.name));
      }
      client.job = start(request);
    }
    const bool is_up = has_come_up(*client.job);
    if (is_up) {
      client.connection.send(client.job->status());
    }
    return is_up;
  };
}

void Jobs::read_log(Client& client, const protocol::ReadJobLog& request) {
  client.job = find(request.key);
  if (!request.follows) {
    return answer_and_hang_up(client.connection,
                              protocol::JobLogPiece{client.job->log().read(request.offset), true});
  }
  client.log_offset = request.offset;
  client.step = [&client] { return try_send_output(client); };
}

void Jobs::wait(Client& client, const protocol::WaitForJob& request) {
  client.job = find(request.key);
  client.step = [&client] { return try_send_exit(client); };
  if (request.timeout) {
    client.deadline = loop_.after(*request.timeout, [&client] {
      if (client.job->is_alive()) {
        client.connection.send_error(
            {ErrorCode::timed_out,
             fmt::format("the job {} is still running", quote(client.job->key().name))});
      }
    });
  }
}

void Jobs::attach(Client& client, const protocol::AttachJob& request) {
  client.job = find(request.key);
  Streams& streams = client.job->streams();
  if (request.streams.in && !request.streams.out && !streams.takes_input()) {
    fail(ErrorCode::conflict, "the input of the job {} is closed", quote(request.key.name));
  }
  client.connection.attach(streams, request.streams);
  client.step = [&client] { return try_send_exit(client); };
}

void Jobs::signal(Client& client, const protocol::SignalJob& request) {
  client.job = find(request.key);
  client.job->signal(request.signal);
  const bool waits = request.signal.number == SIGKILL && request.signal.to_all;
  client.step = [&client, waits] {
    const bool is_done = !waits || !client.job->has_processes();
    if (is_done) {
      client.connection.send(protocol::Done{});
    }
    return is_done;
  };
}

bool Jobs::try_begin_turn(Client& client, const protocol::TakeTurn& request) {
  if (client.job && !has_come_up(*client.job)) {
    return false;
  }
  (void)host_.container();  // A paused job would never answer.
  client.job = find_alive(request.key);
  if (!client.job) {
    // An ended job refuses the turn below.
    client.job = request.start ? start(*request.start) : find(request.key);
  }
  SupervisedJob& job = *client.job;
  if (!job.has_started() || (job.is_alive() && (job.is_taken() || job.is_doomed()))) {
    return false;
  }
  std::vector<Fd> ends;
  const protocol::TurnBegan answer = job.begin_turn(ends);
  client.has_turn = true;
  client.cleanup = request.cleanup;
  client.connection.send(answer, std::vector<BorrowedFd>(ends.begin(), ends.end()));
  return true;
}

void Jobs::hear(Client& client, const Message& message) {
  if (message.is<protocol::Done>() && client.has_turn) {
    client.cleanup = {};
    client.connection.hang_up();
  } else if (message.is<protocol::Done>()) {
    client.wants_output = true;
  } else if (message.is<protocol::Detach>()) {
    client.connection.detach();
  } else if (!client.job) {
    fail(ErrorCode::invalid_argument, "the message {} came too early", quote(message.name));
  } else if (message.is<protocol::Signal>()) {
    client.job->signal(message.as<protocol::Signal>());
  } else {
    client.job->resize(message.as<protocol::Resize>().size);
  }
}

bool Jobs::try_send_output(Client& client) {
  const SupervisedJob& job = *client.job;
  const bool is_last = !job.is_alive();
  if (!client.wants_output || (!is_last && job.log().end() <= client.log_offset)) {
    return false;
  }
  const protocol::JobLogPiece piece{job.log().read(client.log_offset), is_last};
  client.log_offset = piece.output.offset + piece.output.data.size();
  client.wants_output = false;
  client.connection.send(piece);
  return is_last;
}

bool Jobs::try_send_exit(Client& client) {
  const std::optional<ExitStatus>& exit = client.job->exit();
  if (exit) {
    client.connection.send(protocol::Exited{*exit});
  }
  return exit.has_value();
}

void Jobs::step_clients() {
  // A client that has a turn is ahead of those that wait for it.
  for (Client& client : clients_) {
    Connection& connection = client.connection;
    try {
      if (connection.connected() && client.step()) {
        connection.hang_up();
      }
      if (!connection.connected() && std::exchange(client.has_turn, false)) {
        client.job->end_turn(client.cleanup);
      }
    } catch (const std::exception&) {
      connection.send_error(current_error());
    }
  }
}

}  // namespace hutch::sandbox
