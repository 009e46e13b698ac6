#include "runtime/supervisor/streams.hpp"

#include <sys/socket.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "runtime/container/dev.hpp"

namespace hutch::sandbox {
namespace {

/// Opening /dev/stdout opens the pipe anew, which its mode must allow to any user.
Pipe make_open_pipe() {
  Pipe pipe = make_pipe();
  check(::fchmod(pipe.read.get(), 0666), "open a pipe to all users");
  return pipe;
}

}  // namespace

Streams::Streams(EventLoop& loop, const Options& options) : loop_(loop), options_(options) {
  if (options.terminal) {
    return;
  }
  if (options.wiring.in || options.open_stdin) {
    in_ = make_open_pipe();
  }
  out_ = make_open_pipe();
  if (options.wiring.err != Output::merge) {
    err_ = make_open_pipe();
  }
}

container::Stdio Streams::stdio() const {
  return {in_.read, out_.write, err_.write ? err_.write : out_.write};
}

std::vector<Fd> Streams::connect(Fd terminal) {
  in_.read.reset();
  out_.write.reset();
  err_.write.reset();
  terminal_ = std::move(terminal);

  const protocol::StreamOptions& wiring = options_.wiring;
  std::vector<Fd> client_ends;
  if (wiring.in) {
    relay_input(terminal_ ? duplicate(terminal_) : std::move(in_.write), client_ends);
  }
  relay_output(output_, Stream::out, terminal_ ? duplicate(terminal_) : std::move(out_.read),
               wiring.out, client_ends);
  relay_output(errors_, Stream::err, std::move(err_.read), wiring.err == Output::pipe, client_ends);
  return client_ends;
}

void Streams::relay_input(Fd sink, std::vector<Fd>& client_ends) {
  auto [ours, theirs] = make_socket_pair(SOCK_STREAM);
  client_ends.push_back(std::move(theirs));
  Relay::Options options;
  if (terminal_) {
    options.on_delivered = [this] { end_of_input_.emplace(loop_, terminal_); };
  }
  input_.emplace(loop_, std::move(ours), std::move(sink), options);
}

void Streams::relay_output(std::optional<Relay>& relay, Stream stream, Fd source, bool wanted,
                           std::vector<Fd>& client_ends) {
  Fd sink;
  if (wanted) {
    std::tie(sink, client_ends.emplace_back()) = make_socket_pair(SOCK_STREAM);
  }
  if (!source) {
    return;
  }
  Relay::Options options{.without_sink = Relay::WithoutSink::discard};
  if (LogWriter* log = options_.log) {
    options.observer = [log, stream](std::string_view data) { log->append(stream, data); };
  }
  relay.emplace(loop_, std::move(source), std::move(sink), options);
}

void Streams::resize(TerminalSize size) const {
  if (terminal_) {
    container::resize_terminal(terminal_, size);
  }
}

void Streams::finish() {
  input_.reset();
  end_of_input_.reset();
  for (std::optional<Relay>* relay : {&output_, &errors_}) {
    if (*relay) {
      (*relay)->finish();
    }
  }
}

bool Streams::delivered() const {
  return (!output_ || output_->delivered()) && (!errors_ || errors_->delivered());
}

bool Streams::closed() const {
  return (!output_ || output_->closed()) && (!errors_ || errors_->closed());
}

}  // namespace hutch::sandbox
