#include <sys/socket.h>

#include <cstdio>
#include <filesystem>

#include "base/helper.hpp"
#include "base/interrupt.hpp"
#include "base/pidfd.hpp"
#include "base/spawn.hpp"
#include "base/text.hpp"
#include "base/unix_socket.hpp"
#include "runtime/desktop/desktop.hpp"
#include "runtime/sandbox/state/protocol.hpp"

namespace hutch::desktop::viewer {
namespace {

using sandbox::Handle;

constexpr std::uint16_t vnc_port = 5900;
constexpr const char* socket_file = "viewer";
constexpr std::string_view peer = "the viewer";

std::optional<Addresses> try_find(BorrowedFd directory) {
  Fd socket = try_connect_in(directory, socket_file, SOCK_SEQPACKET);
  if (!socket) {
    return std::nullopt;
  }
  const Channel viewer(std::move(socket), peer);
  wait_interruptibly(viewer.fd());
  // The viewer of an earlier run of the sandbox closes the connection without an answer.
  std::optional<Addresses> addresses;
  sandbox::unless_disconnected([&] { addresses = viewer.expect<Addresses>(); });
  return addresses;
}

netns::Port reach_vnc(const Handle& sandbox) {
  if (sandbox.record().settings.network_mode() == sandbox::NetworkMode::host) {
    return {.host = vnc_port};
  }
  using sandbox::protocol::Publish;
  return sandbox.ask(Publish{{.guest = vnc_port}}).message.as<Publish>().port;
}

/// Clients that race each start a viewer. All of those work, and later clients find the last.
Fd listen_for_clients(BorrowedFd directory) {
  const std::string draft = ".viewer-" + random_hex(16);
  Fd listener = listen_in(directory, draft, SOCK_SEQPACKET | SOCK_NONBLOCK);
  check(::renameat(directory.get(), draft.c_str(), directory.get(), socket_file),
        "name the viewer's socket");
  return listener;
}

Addresses start(const Handle& sandbox, BorrowedFd directory) {
  const Fd init = open_pidfd(sandbox.running_state().pid);
  const netns::Port vnc = reach_vnc(sandbox);
  auto [viewer, theirs] = Channel::open_to(peer);
  Child process = spawn({.argv = {helper_path("hutch-viewer")},
                         .fds = {{}, {}, {}, theirs},
                         .environment = std::vector<std::string>(),
                         .new_session = true});
  theirs.reset();
  viewer.send(Serve{std::filesystem::absolute(helper_path("novnc")), vnc.address, vnc.host,
                    sandbox.record().vnc_password},
              {init, listen_for_clients(directory)});
  process.wait();
  return viewer.expect<Addresses>();
}

}  // namespace

Addresses find_or_start(const Handle& sandbox, std::chrono::milliseconds timeout) {
  sandbox.wait_for_port(vnc_port, timeout);
  const sandbox::Directory directory = sandbox.directory();
  const std::optional<Addresses> known = try_find(directory.fd());
  return known ? *known : start(sandbox, directory.fd());
}

}  // namespace hutch::desktop::viewer
