#include "runtime/docker/stream_relay.hpp"

#include <sys/socket.h>

#include <array>
#include <future>

#include "base/interrupt.hpp"
#include "base/io.hpp"
#include "base/result.hpp"

namespace hutch::docker {
namespace {

constexpr std::size_t relay_buffer_size = 32 << 10;

/// Each direction has a thread, so that neither can hold up the other.
class StreamRelay {
 public:
  StreamRelay(Process process, const StreamDescriptors& streams, BorrowedFd client,
              RelayOptions options)
      : process_(std::move(process)),
        client_(client),
        options_(std::move(options)),
        in_(streams.in),
        outputs_{Fd(streams.out), Fd(streams.err)} {}
  StreamRelay(const StreamRelay&) = delete;
  StreamRelay& operator=(const StreamRelay&) = delete;

  ~StreamRelay() {
    if (!input_thread_.valid()) {
      return;
    }
    // What a client has sent before it went is still delivered, unless the command ends first.
    ::shutdown(client_.get(), SHUT_RDWR);
    end_output();
    input_thread_.wait();
  }

  void run(const std::string& received) {
    if (in_) {
      input_thread_ = std::async(std::launch::async, &StreamRelay::forward_input, this, received);
    }
    forward_output();
    // A client asks for the exit code as soon as the stream ends.
    (void)process_.wait();
  }

 private:
  void forward_input(std::string typed) {
    std::string buffer(relay_buffer_size, '\0');
    do {
      if (!guarded([&] { send_all(in_, options_.detach_keys.filter(typed)); })) {
        return;  // The command has closed its input.
      }
      // An error means that the client has gone without reading all, and counts as the end.
      const Result<std::size_t> count = guarded(
          [&] { return options_.detach_keys.were_typed() ? 0 : read_some(client_, buffer); });
      typed.assign(buffer, 0, count ? *count : 0);
    } while (!typed.empty());
    // Docker's command line detaches from a terminal by hanging up.
    const bool has_left_terminal = options_.has_terminal && HangUpCheck{client_}();
    if (options_.keeps_input_open || has_left_terminal || options_.detach_keys.were_typed()) {
      (void)process_.detach();
      end_output();
    }
    ::shutdown(in_.get(), SHUT_WR);
  }

  void end_output() const {
    for (const Fd& output : outputs_) {
      ::shutdown(output.get(), SHUT_RDWR);
    }
  }

  void forward_output() const {
    std::array<pollfd, 2> sources = {{{outputs_[0].get(), POLLIN}, {outputs_[1].get(), POLLIN}}};
    std::string buffer(relay_buffer_size, '\0');
    while (sources[0].fd >= 0 || sources[1].fd >= 0) {
      wait_interruptibly(sources);
      std::string bytes;
      for (pollfd& source : sources) {
        if (source.revents != 0) {
          const std::size_t count = read_some(BorrowedFd(source.fd), buffer);
          append_output(bytes, {buffer.data(), count}, &source == &sources[1], options_.is_raw);
          source.fd = count > 0 ? source.fd : -1;
        }
      }
      send_all(client_, bytes);
    }
  }

  Process process_;
  BorrowedFd client_;
  RelayOptions options_;
  Fd in_;
  std::array<Fd, 2> outputs_;
  std::future<void> input_thread_;
};

}  // namespace

std::string_view stream_type(const Request& request, bool is_raw) {
  return is_raw || request.version() < ApiVersion{1, 42}
             ? "application/vnd.docker.raw-stream"
             : "application/vnd.docker.multiplexed-stream";
}

void append_output(std::string& bytes, std::string_view data, bool is_stderr, bool is_raw) {
  if (!is_raw && !data.empty()) {
    bytes.append(1, is_stderr ? '\2' : '\1').append(3, '\0');
    for (const int shift : {24, 16, 8, 0}) {
      bytes += static_cast<char>(data.size() >> shift);
    }
  }
  bytes += data;
}

TerminalSize read_terminal_size(const Request& request) {
  const auto read = [&](const char* name) {
    const std::int64_t number = request.integer(name).value_or(-1);
    if (number < 0 || number > UINT16_MAX) {
      fail(ErrorCode::invalid_argument, "{} must be from 0 to 65535", name);
    }
    return static_cast<std::uint16_t>(number);
  };
  return {read("h"), read("w")};
}

cli::DetachKeys read_detach_keys(const std::string& text, bool has_terminal) {
  const cli::DetachKeys keys = in_context(
      "the detach keys", [&] { return cli::DetachKeys(text.empty() ? "ctrl-p,ctrl-q" : text); });
  return has_terminal ? keys : cli::DetachKeys();
}

void relay_streams(const Process& process, const Response::RawStream& client,
                   RelayOptions options) {
  StreamRelay(process, unwrap(process.release_streams()), client.socket, std::move(options))
      .run(client.received);
}

}  // namespace hutch::docker
