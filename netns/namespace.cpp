#include "netns/namespace.hpp"

#include <sched.h>

#include <thread>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace hutch::netns {

Namespace Namespace::of_process(pid_t pid) {
  return Namespace(open_file(current_directory, fmt::format("/proc/{}/ns/net", pid), O_RDONLY));
}

void Namespace::visit(const std::function<void()>& work) const {
  // A new thread enters the namespace, because only the host's root could leave it again.
  std::exception_ptr failure;
  std::thread([&] {
    try {
      check(::setns(fd_.get(), CLONE_NEWNET), "enter the sandbox's network");
      work();
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
  }).join();
  if (failure) {
    std::rethrow_exception(failure);
  }
}

bool has_listener(pid_t pid, std::uint16_t port) {
  // A line reads "N: ADDRESS:PORT ADDRESS:PORT STATE ...", in hex. The state 0A is LISTEN.
  const std::string wanted = fmt::format(":{:04X}", port);
  for (const char* table : {"tcp", "tcp6"}) {
    const std::string path = fmt::format("/proc/{}/net/{}", pid, table);
    const std::string content = try_read_file(current_directory, path).value_or("");
    for (const std::string_view line : split(content, '\n')) {
      const auto fields = split(trim(line), ' ');
      if (fields.size() > 3 && fields[1].ends_with(wanted) && fields[3] == "0A") {
        return true;
      }
    }
  }
  return false;
}

}  // namespace hutch::netns
