#include "netns/kernel/namespace.hpp"

#include <sched.h>

#include <optional>
#include <thread>

#include "base/error.hpp"
#include "base/files.hpp"

namespace hutch::netns {
namespace {

/// Only a new thread changes its namespace, because only the host's root could change it back.
void run_on_new_thread(const std::function<void()>& work) {
  std::exception_ptr failure;
  std::thread([&] {
    try {
      work();
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
  }).join();
  if (failure) {
    std::rethrow_exception(failure);
  }
}

}  // namespace

Namespace Namespace::of_process(pid_t pid) {
  return Namespace(open_file(current_directory, fmt::format("/proc/{}/ns/net", pid), O_RDONLY));
}

Namespace Namespace::create(const std::function<void()>& set_up) {
  Fd created;
  run_on_new_thread([&] {
    check(::unshare(CLONE_NEWNET), "create a network namespace");
    created = open_file(current_directory, "/proc/thread-self/ns/net", O_RDONLY);
    set_up();
  });
  return Namespace(std::move(created));
}

void Namespace::visit(const std::function<void()>& work) const {
  run_on_new_thread([&] {
    check(::setns(fd_.get(), CLONE_NEWNET), "enter the sandbox's network");
    work();
  });
}

Netlink open_netlink_in(const Namespace& network) {
  std::optional<Netlink> netlink;
  network.visit([&] { netlink.emplace(); });
  return std::move(netlink).value();
}

}  // namespace hutch::netns
