#include <sys/socket.h>
#include <unistd.h>

#include <list>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/result.hpp"
#include "base/spawn.hpp"
#include "base/timestamp.hpp"
#include "runtime/container/children.hpp"
#include "runtime/container/handshake.hpp"
#include "runtime/container/rootfs.hpp"
#include "runtime/container/user.hpp"
#include "runtime/sandbox/plan/files.hpp"
#include "runtime/sandbox/plan/plan.hpp"
#include "runtime/sandbox/plan/process.hpp"
#include "runtime/sandbox/state/agent_session.hpp"
#include "runtime/sandbox/state/disk_limit.hpp"
#include "runtime/sandbox/state/protocol.hpp"
#include "runtime/sandbox/state/store.hpp"
#include "runtime/supervisor/copies.hpp"
#include "runtime/supervisor/overlay_hold.hpp"
#include "runtime/supervisor/syncs.hpp"
#include "runtime/supervisor/workspace_mount.hpp"

namespace hutch::sandbox {
namespace {

class CopyServer {
 public:
  /// Sends `parent` the overlays.
  CopyServer(const protocol::Location& location, std::optional<Channel> parent)
      : directory_(Store(location.store).open(location.id)),
        listener_(directory_.listen(Directory::Server::copies)),
        record_(directory_.read_record()),
        copiers_(reaper_, stored_user_of(record_)) {
    prepare_files(directory_, record_);
    spec::Spec spec = plan_stored_files(record_, directory_.path(), location);
    // Files can still be copied out of a sandbox that cannot start because a bind's source is gone.
    std::erase_if(spec.mounts, [&](const spec::Mount& mount) {
      const bool missing = mount.type == "bind" && !try_status_of(current_directory, mount.source);
      missing_bind_ = missing ? mount.source : missing_bind_;
      return missing;
    });
    std::optional<WorkspaceMount> layered;
    if (location.has_layered_workspace) {
      layered.emplace(workspace_files(Store(location.store), record_)).add_to(spec);
    }
    container::Rootfs rootfs(spec, {});
    for (const Fd& overlay : rootfs.take_overlays()) {
      parent->send(container::OverlayMounted{}, {overlay});
    }
    parent.reset();
    rootfs.enter();
    if (directory_.read_state().status == Status::created) {
      create_working_directory();
    }
    rootfs.seal();
    HUTCH_DEBUG("mounted the files of the stopped sandbox");
  }

  void serve(Channel starter) {
    add_client(std::move(starter));
    const EventLoop::Watch accepting = loop_.when_readable(listener_, [this] {
      if (Fd socket(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)); socket) {
        add_client(Channel(std::move(socket), "a client"));
      }
    });
    loop_.run_until([this] { return clients_.empty() || is_stopping_; });
  }

 private:
  struct Client {
    Channel channel;
    EventLoop::Watch watch;
  };
  using Clients = std::list<Client>;

  /// A start would create this directory, so a copy to its path must find it before then too.
  void create_working_directory() const {
    const Root root = Root::at("/");
    try {
      const container::User owner = container::resolve_user(stored_user_of(record_), root);
      root.ensure_directory(main_process(record_).cwd, [&](BorrowedFd made) {
        [[maybe_unused]] const int result =
            ::fchownat(made.get(), "", owner.uid, owner.gid, AT_EMPTY_PATH);
      });
    } catch (const Error&) {
      // The start will report the error. Until then, files can still be copied out.
    }
  }

  void add_client(Channel channel) {
    const auto client = clients_.insert(clients_.end(), Client{std::move(channel)});
    try {
      client->channel.send(protocol::Done{});
      client->watch =
          loop_.when_readable(client->channel.fd(), [this, client] { handle_request(client); });
    } catch (const Error&) {
      drop(client);
    }
  }

  void handle_request(Clients::iterator client) {
    client->watch.reset();
    try {
      Message request = client->channel.receive();
      if (request.is<protocol::Stop>()) {
        is_stopping_ = true;
        return;
      }
      if (changes_files(request.name)) {
        prepare_for_writing();
      }
      copiers_.start(client->channel, std::move(request), nullptr,
                     [this, client] { drop(client); });
    } catch (const std::exception&) {
      client->channel.send_error(current_error());
      drop(client);
    }
  }

  void prepare_for_writing() const {
    // Files meant for the host's directory would end up in the sandbox's own layer.
    if (!missing_bind_.empty()) {
      throw system_error(ENOENT, fmt::format("mount {}", quote(missing_bind_)));
    }
    enable_disk_limit(directory_, record_);
  }

  void drop(Clients::iterator client) {
    // Our parent has the starter's socket too, and keeps it open until the mount is gone. Only the
    // last client should wait for that.
    if (clients_.size() > 1) {
      ::shutdown(client->channel.fd().get(), SHUT_WR);
    }
    clients_.erase(client);
  }

  Directory directory_;
  /// We listen before we read the record, so a forced removal either finds us or is noticed.
  Fd listener_;
  Record record_;
  std::string missing_bind_;

  EventLoop loop_;
  container::Reaper reaper_{loop_};
  Clients clients_;
  Copiers copiers_;
  bool is_stopping_ = false;
};

}  // namespace

void serve_stopped_sandbox(const protocol::Location& location, const Channel& starter) {
  const Directory directory = Store(location.store).open(location.id);
  const std::int64_t start = now_in_nanoseconds();
  // A mount namespace is destroyed with its last process, so only another process can wait for it.
  auto ends = Channel::open_to("the copy server");
  Child server(container::fork_process({}, starter, [&] {
    CopyServer(location, Channel(std::move(ends.second), "its parent"))
        .serve(Channel(duplicate(starter.fd()), "the starter"));
  }));
  ends.second.reset();
  server.wait();
  std::vector<Fd> overlays;
  while (std::optional<Message> mounted = ends.first.try_receive()) {
    overlays.push_back(mounted->take_fd());
  }
  if (!overlays.empty()) {
    const Result<void> synced = guarded([&] {
      const Record record = directory.read_record();
      const spec::Spec spec = plan_stored_files(record, directory.path(), location);
      sync_changes(SyncedPaths(location.store, record, spec).all(), start);
    });
    if (!synced && directory.exists()) {
      starter.send_error(with_context("the copy may be lost", synced.error()));
    }
    OverlayHold overlay(std::move(overlays), directory);
    overlay.forget_files();
    std::move(overlay).release();
  }
}

}  // namespace hutch::sandbox
