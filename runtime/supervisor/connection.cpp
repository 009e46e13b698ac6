#include "runtime/supervisor/connection.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include "base/error.hpp"
#include "runtime/sandbox/state/record.hpp"

namespace hutch::sandbox {

container::Exec::Target target_of(const protocol::Signal& request) {
  using enum container::Exec::Target;
  const auto narrow = request.to_group ? process_group : first_process;
  return request.to_all ? all : narrow;
}

bool has_spare_descriptors(int count) {
  const Fd spare(::fcntl(standard_input.get(), F_DUPFD_CLOEXEC, 0));
  return spare && (count <= 1 || has_spare_descriptors(count - 1));
}

void Connection::listen(Handler handler) {
  if (channel_) {
    watch_ = loop_.when_readable(channel_->fd(),
                                 [this, handler = std::move(handler)] { receive(handler); });
  }
}

void Connection::receive(const Handler& handler) {
  try {
    if (std::optional<Message> message = channel_->try_receive()) {
      handler(*this, std::move(*message));
    } else {
      hang_up();
    }
  } catch (const std::exception&) {
    send_error(current_error());
  }
}

void Connection::send_error(const Error& error) {
  if (channel_) {
    channel_->send_error(error);
  }
  hang_up();
}

void Connection::hang_up() {
  watch_.reset();
  channel_.reset();
  if (executing_ && ends_with_client_) {
    exec_->expire();
  }
}

Channel Connection::hand_over() {
  watch_.reset();
  return std::exchange(channel_, std::nullopt).value();
}

void Connection::attach(Streams& streams, const protocol::StreamOptions& wanted) {
  *ends_input_ = !wanted.keeps_input_open;
  const std::vector<Fd> ends = streams.attach(wanted, ends_input_);
  send(protocol::Started{exec_ ? exec_->pid() : 0},
       std::vector<BorrowedFd>(ends.begin(), ends.end()));
}

void Connection::detach() {
  *ends_input_ = false;
  ends_with_client_ = false;
  hang_up();
}

void Connection::report_status(std::optional<ExitStatus> exit) const {
  try {
    if (on_status) {
      on_status(exec_ ? exec_->pid() : 0, exit);
    }
  } catch (const Error&) {
    // A full disk must not keep the command from its client.
  }
}

void Connection::announce_start(Fd terminal, const protocol::StreamOptions& wanted) {
  report_status(std::nullopt);
  streams_->connect(std::move(terminal));
  attach(*streams_, wanted);
  // If the client has gone meanwhile, nobody else could end the command.
  if (!channel_) {
    exec_->expire();
  }
}

void Connection::announce_exit(const ExitStatus& status) {
  executing_ = false;
  report_status(status);
  streams_->finish();
  send(protocol::Exited{status});
  if (channel_ && exec_->process_tree()) {
    // The client may still signal what the command has left behind.
    ::shutdown(channel_->fd().get(), SHUT_WR);
  } else {
    hang_up();
  }
}

void Connection::exec(container::Reaper& reaper, container::Container& container,
                      const protocol::Exec& request) {
  if (streams_) {
    fail(ErrorCode::invalid_argument, "each command needs a connection of its own");
  }
  const container::Exec::Events events{
      .failed =
          [this](const Error& error) {
            executing_ = false;
            report_status(ExitStatus{.code = exit_status_for(error.code())});
            streams_.reset();
            send_error(error);
          },
      .started = [this, wanted = request.streams](
                     Fd terminal) { announce_start(std::move(terminal), wanted); },
      .exited = [this](const ExitStatus& status) { announce_exit(status); }};
  const Streams& streams = streams_.emplace(
      loop_, Streams::Options{request.streams, request.process.terminal.has_value()});
  exec_.emplace(loop_, reaper, container, request.process, streams.stdio(), request.timeout,
                events);
  executing_ = true;
  ends_with_client_ = request.ends_with_client;
}

void Connection::signal(const protocol::Signal& request) {
  if (exec_) {
    exec_->signal(request.number, target_of(request));
  }
}

void Connection::set_frozen(bool frozen) {
  if (exec_) {
    exec_->set_frozen(frozen);
  }
}

void Connection::resize(TerminalSize size) const {
  if (streams_) {
    streams_->resize(size);
  }
}

void Connection::end_commands() {
  if (executing_) {
    report_status(killed_status);
  }
  exec_.reset();
  if (streams_) {
    streams_->finish();
  }
  if (std::exchange(executing_, false)) {
    send_error({ErrorCode::not_running, "the sandbox has stopped"});
  }
}

bool Connection::finished() const {
  return !channel_ && !executing_ && (!streams_ || streams_->closed()) &&
         (!exec_ || !exec_->watches_survivors());
}

}  // namespace hutch::sandbox
