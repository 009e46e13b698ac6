#include "tests/support/subprocess.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <ostream>
#include <thread>

#include "base/error.hpp"
#include "base/io.hpp"
#include "base/pidfd.hpp"
#include "base/text.hpp"

namespace hutch::test {
namespace {

Words environment_with(const Words& additions) {
  Words environment = additions;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const auto overrides_it = [&](const std::string& addition) {
      return cut(addition, '=').before == cut(*entry, '=').before;
    };
    if (std::ranges::none_of(additions, overrides_it)) {
      environment.emplace_back(*entry);
    }
  }
  return environment;
}

void collect(Fd& stream, std::string& text) {
  std::array<char, 65536> buffer;
  const std::size_t count = read_some(stream, buffer);
  text.append(buffer.data(), count);
  if (count == 0) {
    stream.reset();
  }
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 4000;
  std::string shown;
  for (const std::string_view line : split(text.substr(0, longest), '\n')) {
    shown += fmt::format("\n    {}", printable(line));
  }
  return text.size() > longest ? fmt::format("{}... ({} bytes)", shown, text.size()) : shown;
}

std::string describe_streams(const Outcome& outcome) {
  return fmt::format("\n  stdout:{}\n  stderr:{}", excerpt(outcome.out), excerpt(outcome.err));
}

std::string describe(const Outcome& outcome) {
  return fmt::format("`{}` ended with status {}{}", printable(outcome.command), outcome.status,
                     describe_streams(outcome));
}

}  // namespace

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  return stream << describe(outcome);
}

int wait_for_status(Child& child) {
  const int status = child.wait().value();
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

Subprocess::Subprocess(const Words& argv, const RunOptions& options)
    : deadline_(std::chrono::steady_clock::now() + options.deadline),
      outcome_{.command = join(argv, " ")},
      input_(options.input),
      child_(start(argv, options)),
      pidfd_(open_pidfd(child_.pid())) {}

Child Subprocess::start(const Words& argv, const RunOptions& options) {
  Pipe in = make_pipe();
  Pipe out = make_pipe();
  Pipe err = make_pipe();
  set_nonblocking(in.write);
  in_ = std::move(in.write);
  out_ = std::move(out.read);
  err_ = std::move(err.read);

  std::vector<BorrowedFd> fds = {in.read, out.write, err.write};
  fds.insert(fds.end(), options.further_fds.begin(), options.further_fds.end());
  return spawn({.argv = argv, .fds = fds, .environment = environment_with(options.environment)});
}

void Subprocess::send(std::string_view input) {
  input_ += input;
}

void Subprocess::signal(int number) const {
  if (!send_signal(pidfd_, number)) {
    fail_errno("signal `{}`", outcome_.command);
  }
}

void Subprocess::step() {
  const std::string_view unsent = std::string_view(input_).substr(input_sent_);
  std::array<pollfd, 4> events = {{{.fd = unsent.empty() ? -1 : in_.get(), .events = POLLOUT},
                                   {.fd = out_.get(), .events = POLLIN},
                                   {.fd = err_.get(), .events = POLLIN},
                                   {.fd = pidfd_.get(), .events = POLLIN}}};
  const auto left = deadline_ - std::chrono::steady_clock::now();
  if (left.count() <= 0 ||
      !wait_for_any(events, std::chrono::ceil<std::chrono::milliseconds>(left))) {
    fail(ErrorCode::timed_out, "`{}` passed its deadline{}", outcome_.command,
         describe_streams(outcome_));
  }
  if (events[0].revents != 0) {
    const ssize_t count = ::write(in_.get(), unsent.data(), unsent.size());
    // A program is free to leave its input unread.
    input_sent_ += count < 0 && errno == EPIPE ? unsent.size() : check(count, "send input");
  }
  if (events[1].revents != 0) {
    collect(out_, outcome_.out);
  }
  if (events[2].revents != 0) {
    collect(err_, outcome_.err);
  }
  if (events[3].revents != 0) {
    pidfd_.reset();
  }
}

const std::string& Subprocess::await_output(std::string_view text) {
  while (outcome_.out.find(text) == std::string::npos) {
    if (!out_) {
      fail(ErrorCode::failed, "{} never came: {}", quote(text), describe(finish()));
    }
    step();
  }
  return outcome_.out;
}

Outcome Subprocess::finish() {
  while (out_ || err_ || pidfd_) {
    if (input_sent_ == input_.size()) {
      in_.reset();
    }
    step();
  }
  outcome_.status = wait_for_status(child_);
  return outcome_;
}

Outcome run(const Words& argv, const RunOptions& options) {
  return Subprocess(argv, options).finish();
}

std::string must_run(const Words& argv, const RunOptions& options) {
  const Outcome outcome = run(argv, options);
  if (outcome.status != 0) {
    fail(ErrorCode::failed, "{}", describe(outcome));
  }
  return std::string(trim(outcome.out));
}

bool eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + test_timeout;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) {
      return false;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return true;
}

}  // namespace hutch::test
