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
#include "runtime/copy/file_calls.hpp"
#include "runtime/copy/halves.hpp"
#include "runtime/copy/watcher.hpp"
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

/// Does a request whose answer is `Done`.
void work_on_files(const copy::Side& side, Message& request, const Channel& client) {
  if (request.is<protocol::CopyIn>()) {
    const Fd stream = request.take_fd();
    copy::Reader reader(stream);
    copy::receive_tree(side, request.as<protocol::CopyIn>().destination, reader);
  } else if (request.is<protocol::CopyOut>()) {
    const Fd stream = request.take_fd();
    copy::Writer writer(stream);
    copy::send_tree(side, request.as<protocol::CopyOut>().source, writer);
  } else if (request.is<copy::ReadRange>()) {
    copy::perform(side, request.as<copy::ReadRange>(), request.take_fd());
  } else if (request.is<copy::MakeDirectory>()) {
    copy::perform(side, request.as<copy::MakeDirectory>());
  } else if (request.is<copy::Move>()) {
    copy::perform(side, request.as<copy::Move>());
  } else if (request.is<copy::Remove>()) {
    copy::perform(side, request.as<copy::Remove>());
  } else {
    copy::watch(side, request.as<copy::Watch>(), client);
  }
}

void serve_copy(Message request, const std::string& user, const Channel& client) {
  const copy::Side side = container::confine_for_copy(changes_files(request.name) ? user : "");
  if (request.is<copy::Stat>()) {
    client.send(copy::perform(side, request.as<copy::Stat>()));
  } else if (request.is<copy::List>()) {
    client.send(copy::perform(side, request.as<copy::List>()));
  } else {
    work_on_files(side, request, client);
    client.send(protocol::Done{});
  }
}

}  // namespace

bool is_copy_request(const Message& message) {
  return changes_files(message.name) || message.is<protocol::CopyOut>() ||
         message.is<copy::Stat>() || message.is<copy::List>() || message.is<copy::ReadRange>() ||
         message.is<copy::Watch>();
}

bool changes_files(std::string_view request_name) {
  return request_name == protocol::CopyIn::name || request_name == copy::MakeDirectory::name ||
         request_name == copy::Move::name || request_name == copy::Remove::name;
}

void Copiers::start(const Channel& client, Message request, const container::Container* container,
                    const std::function<void()>& on_exit) {
  const pid_t parent = ::getpid();
  const std::string name = request.name;
  const BorrowedFd stream = request.fds.empty() ? BorrowedFd() : BorrowedFd(request.fds.front());
  const pid_t copier = container::fork_process({}, client, [&] {
    container::close_all_except(
        {client.fd(), stream, container != nullptr ? container->pidfd() : BorrowedFd()});
    if (container != nullptr) {
      container->enter_files();
    }
    die_with_parent(parent);
    HUTCH_DEBUG("a copier has entered the sandbox's files");
    serve_copy(std::move(request), user_, client);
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

bool Copiers::empty() const {
  return std::ranges::all_of(requests_,
                             [](const auto& entry) { return entry.second == copy::Watch::name; });
}

bool Copiers::any_copies_in() const {
  return std::ranges::any_of(requests_,
                             [](const auto& entry) { return changes_files(entry.second); });
}

}  // namespace hutch::sandbox
