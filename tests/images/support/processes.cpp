#include "tests/images/support/processes.hpp"

#include <unistd.h>

#include <optional>
#include <thread>

#include <gmock/gmock.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace hutch::test {
namespace {

std::string read_proc(pid_t pid, const char* file) {
  return read_file(current_directory, fmt::format("/proc/{}/{}", pid, file));
}

int number_in_status(pid_t pid, const std::string& key) {
  const std::string status = read_proc(pid, "status");
  return std::stoi(status.substr(status.find("\n" + key + ":") + key.size() + 2));
}

bool descends_from(pid_t pid, pid_t ancestor) {
  return pid > 1 && (pid == ancestor || descends_from(number_in_status(pid, "PPid"), ancestor));
}

std::optional<ProcessView> try_view(pid_t pid, pid_t ancestor, const std::string& name) try {
  if (trim(read_proc(pid, "comm")) != name || !descends_from(pid, ancestor) ||
      number_in_status(pid, "Seccomp_filters") == number_in_status(::getpid(), "Seccomp_filters")) {
    return std::nullopt;
  }
  const Fd directory = open_directory(current_directory, fmt::format("/proc/{}", pid));
  ProcessView view{.pid = pid,
                   .status = read_proc(pid, "status"),
                   .root = read_link(directory, "root"),
                   .variables = read_proc(pid, "environ")};
  std::erase(view.variables, '\0');
  for (const std::string& number : list_directory(open_directory(directory, "fd"))) {
    view.descriptors.push_back(read_link(directory, "fd/" + number));
  }
  return view;
} catch (const Error&) {
  return std::nullopt;  // It has ended, or closed a descriptor.
}

}  // namespace

ProcessView await_filtered(pid_t ancestor, const std::string& name) {
  const auto deadline = std::chrono::steady_clock::now() + test_timeout;
  while (std::chrono::steady_clock::now() < deadline) {
    for (const std::string& entry : list_directory(open_directory(current_directory, "/proc"))) {
      const auto pid = parse_integer<pid_t>(entry);
      if (auto view = pid ? try_view(*pid, ancestor, name) : std::nullopt) {
        return std::move(*view);
      }
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  fail(ErrorCode::failed, "no process {} came under a seccomp filter", quote(name));
}

void expect_powerless(const ProcessView& process) {
  for (const char* line :
       {"CapEff:\t0000000000000000", "CapPrm:\t0000000000000000", "NoNewPrivs:\t1"}) {
    EXPECT_THAT(process.status, testing::HasSubstr(line));
  }
  EXPECT_EQ(process.variables, "");
  EXPECT_THAT(process.descriptors,
              testing::Each(testing::ContainsRegex("^(socket|pipe|anon_inode):|\\(deleted\\)$")));
}

}  // namespace hutch::test
