#include "runtime/supervisor/copies.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/spawn.hpp"
#include "runtime/container/children.hpp"
#include "runtime/container/container.hpp"
#include "runtime/copy/halves.hpp"
#include "runtime/sandbox/state/protocol.hpp"

namespace hutch::sandbox {
namespace {

/// Call it after the last change of ids, which clears the setting.
void die_with_parent(pid_t parent) {
  check(::prctl(PR_SET_PDEATHSIG, SIGKILL), "follow the supervisor");
  if (::getppid() != parent) {
    fail(ErrorCode::not_running, "the sandbox has stopped");
  }
}

void serve_copy(Message request, const std::string& user) {
  const Fd stream = request.take_fd();
  if (request.is<protocol::CopyIn>()) {
    copy::Reader reader(stream);
    copy::receive_tree(container::confine_for_copy(user),
                       request.as<protocol::CopyIn>().destination, reader);
  } else {
    copy::Writer writer(stream);
    copy::send_tree(container::confine_for_copy(""), request.as<protocol::CopyOut>().source,
                    writer);
  }
}

}  // namespace

bool is_copy_request(const Message& message) {
  return message.is<protocol::CopyIn>() || message.is<protocol::CopyOut>();
}

void Copiers::start(const Channel& client, Message request, const container::Container* container,
                    const std::function<void()>& on_exit) {
  const pid_t parent = ::getpid();
  const std::string name = request.name;
  const pid_t copier = container::fork_process({}, client, [&] {
    container::close_all_except(
        {client.fd(), request.fds.at(0), container != nullptr ? container->pidfd() : BorrowedFd()});
    if (container != nullptr) {
      container->enter_files();
    }
    die_with_parent(parent);
    HUTCH_DEBUG("a copier has entered the sandbox's files");
    serve_copy(std::move(request), user_);
    client.send(protocol::Done{});
  });
  requests_.emplace(copier, name);
  reaper_.on_exit(copier, [this, copier, on_exit](int /*status*/) {
    requests_.erase(copier);
    if (on_exit) {
      on_exit();
    }
  });
}

void Copiers::kill_all() {
  for (const auto& entry : std::exchange(requests_, {})) {
    reaper_.forget(entry.first);
    const Child killed_and_reaped(entry.first);
  }
}

bool Copiers::any_copies_in() const {
  return std::ranges::any_of(
      requests_, [](const auto& entry) { return entry.second == protocol::CopyIn::name; });
}

}  // namespace hutch::sandbox
