#include "netns/namespace.hpp"

#include <sched.h>

#include <thread>

#include "base/error.hpp"
#include "base/files.hpp"
#include "netns/bound_address.hpp"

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
  return find_bound_address(std::to_string(pid), "tcp", port).has_value();
}

}  // namespace hutch::netns
