#include "runtime/sandbox/client/exchange.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/io.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/sandbox/client/remote_command.hpp"

namespace hutch::sandbox {

std::size_t send_some(BorrowedFd stream, std::string_view input) {
  const ssize_t count =
      ::send(stream.get(), input.data(), input.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  if (count >= 0) {
    return count;
  }
  return errno == EAGAIN || errno == EINTR ? 0 : input.size();
}

void collect(pollfd& stream, const Sink& sink) {
  if (stream.revents != 0) {
    const std::string chunk = read_chunk(BorrowedFd(stream.fd));
    sink(chunk);
    stream.fd = chunk.empty() ? -1 : stream.fd;
  }
}

std::string read_chunk(BorrowedFd stream) {
  std::array<char, 64 << 10> buffer;
  return {buffer.data(), stream ? read_some(stream, buffer) : 0};
}

void exchange(const CommandStreams& command, std::string_view input, const Sink& on_out,
              const Sink& on_err) {
  std::array<pollfd, 3> streams = {
      {{command.in.get(), POLLOUT}, {command.out.get(), POLLIN}, {command.err.get(), POLLIN}}};
  auto& [in, out, err] = streams;
  while (true) {
    if (input.empty() && in.fd >= 0) {
      ::shutdown(std::exchange(in.fd, -1), SHUT_WR);
    }
    if (in.fd < 0 && out.fd < 0 && err.fd < 0) {
      return;
    }
    wait_for_any(streams, interrupt_latency);
    throw_if_interrupted();
    if (in.revents != 0) {
      input.remove_prefix(send_some(command.in, input));
    }
    collect(out, on_out);
    collect(err, on_err);
  }
}

std::string output_of(const Handle& sandbox, const Errand& errand) {
  const RemoteCommand command = exec(sandbox, {.process = {.args = errand.args, .cwd = "/"},
                                               .wiring = {true, true, Output::pipe},
                                               .timeout = errand.timeout,
                                               .ends_with_client = !errand.stop_signal});
  std::string output;
  std::string errors;
  const auto keep_output = [&](std::string_view chunk) {
    if (output.append(chunk).size() > errand.largest_output) {
      fail(ErrorCode::failed, "there is more than {}", format_size(errand.largest_output));
    }
  };
  const auto keep_errors = [&](std::string_view chunk) {
    constexpr std::size_t longest = 4096;
    errors += chunk;
    errors.erase(0, errors.size() - std::min(errors.size(), longest));
  };
  try {
    exchange({command.in, command.out, command.err}, errand.input, keep_output, keep_errors);
  } catch (const std::exception&) {
    if (errand.stop_signal) {
      command.signal(*errand.stop_signal, true);
    }
    throw;
  }
  const ExitStatus status = command.receive_status();
  if (status.timed_out) {
    fail(ErrorCode::timed_out, "the sandbox did not answer in time");
  }
  if (status.code != 0) {
    fail(status.code == errand.refusal ? ErrorCode::invalid_argument : ErrorCode::failed, "{}",
         last_words(errors).value_or(fmt::format("a command ended with {}", status.code)));
  }
  return output;
}

std::optional<std::string> last_words(std::string_view errors) {
  const std::string_view line = split(trim(errors), '\n').back();
  return line.empty() ? std::nullopt : std::optional(printable(line));
}

}  // namespace hutch::sandbox
