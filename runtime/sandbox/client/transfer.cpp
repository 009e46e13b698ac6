#include "runtime/sandbox/client/transfer.hpp"

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/path.hpp"
#include "runtime/copy/convert.hpp"
#include "runtime/copy/halves.hpp"
#include "runtime/sandbox/client/shared_layers.hpp"
#include "runtime/sandbox/client/start.hpp"
#include "runtime/sandbox/state/agent_session.hpp"

namespace hutch::sandbox {
namespace {

template <class Answer = protocol::Done>
Answer wait_for_copier(const Channel& channel) {
  try {
    return channel.expect<Answer>();
  } catch (const Error& error) {
    throw is_disconnection(error)
        ? Error(ErrorCode::not_running, "the sandbox stopped during the copy")
        : with_context("in the sandbox", error);
  }
}

template <class Answer, class Request>
Answer ask_copier(const Channel& channel, const Request& request) {
  channel.send(request);
  wait_interruptibly(channel.fd());
  return wait_for_copier<Answer>(channel);
}

template <class Request>
void run_halves(const Channel& channel, const Request& request, const copy::Half& host_half) {
  HUTCH_DEBUG("asking for a {}", Request::name);
  copy::run_halves([&](BorrowedFd stream) { channel.send(request, {stream}); }, host_half,
                   [&] { wait_for_copier(channel); });
}

/// Returns `std::nullopt` if there is no copy server, or it is exiting.
std::optional<Channel> try_join_copy_server(const Handle& sandbox) {
  auto server = sandbox.directory().try_connect(Directory::Server::copies);
  const bool joined = server && unless_disconnected([&] { server->expect<protocol::Done>(); });
  return joined ? std::move(server) : std::nullopt;
}

/// Returns `std::nullopt` if the sandbox is running, or another process has its lock.
std::optional<Channel> try_start_copy_server(const Handle& sandbox) {
  // Whoever has the lock may be starting a server that we can join.
  auto locked = sandbox.try_lock(FileLock::Mode::exclusive, interrupt_latency);
  if (!locked || locked->running) {
    return std::nullopt;
  }
  NewSupervisor server = spawn_supervisor();
  const Store& store = sandbox.store();
  server.channel.send(
      protocol::Mount{with_shared_layers(store, locked->record, locate(store, locked->record))},
      {locked->lock.fd()});
  locked->lock.hand_over();
  server.process.wait();
  server.channel.expect<protocol::Done>();
  return std::move(server.channel);
}

/// Calls `use` with a connection to the supervisor, or else to a copy server.
void with_server(const Handle& sandbox, bool writes,
                 const std::function<void(const Channel&)>& use) {
  while (true) {
    if (const auto supervisor = sandbox.try_connect()) {
      return use(*supervisor);
    }
    auto server = try_join_copy_server(sandbox);
    if (server || (server = try_start_copy_server(sandbox))) {
      use(*server);
      // The server hangs up on its last client only when nothing can reach its mounts.
      wait_for(server->fd(), POLLIN);
      if (writes) {
        (void)server->try_receive();  // Throws if the server could not sync the files.
      }
      return;
    }
  }
}

template <class Request>
void transfer(const Handle& sandbox, const Request& request, const copy::Half& host_half) {
  constexpr bool writes = std::is_same_v<Request, protocol::CopyIn>;
  if constexpr (writes) {
    if (request.destination.keeps_owners) {
      sandbox.require_current_supervisor("keep the owners of a copy");
    }
    update_memory_history(sandbox.store(), sandbox.record(), MemoryWrites::begin);
  }
  with_server(sandbox, writes,
              [&](const Channel& server) { run_halves(server, request, host_half); });
}

template <class Request>
std::vector<FileInfo> ask_for_listing(const Handle& sandbox, const Request& request) {
  copy::Listing listing;
  with_server(sandbox, /*writes=*/false,
              [&](const Channel& server) { listing = ask_copier<copy::Listing>(server, request); });
  return std::move(listing.files);
}

template <class Request>
void ask_for_change(const Handle& sandbox, const Request& request) {
  update_memory_history(sandbox.store(), sandbox.record(), MemoryWrites::begin);
  with_server(sandbox, /*writes=*/true,
              [&](const Channel& server) { ask_copier<protocol::Done>(server, request); });
}

using copy::check_paths;

}  // namespace

void copy_in(const Handle& sandbox, const copy::Source& source, copy::Destination destination,
             const copy::Progress& progress) {
  check_paths(source.path, destination.path);
  destination.source_name = copy::name_of_copy(source.path);
  transfer(sandbox, protocol::CopyIn{destination}, [&](BorrowedFd stream) {
    copy::Writer writer(stream);
    copy::send_tree(copy::Side::host(), source, writer, progress);
  });
}

void copy_out(const Handle& sandbox, const copy::Source& source, copy::Destination destination,
              const copy::Progress& progress) {
  check_paths(source.path, destination.path);
  destination.source_name = copy::name_of_copy(source.path);
  transfer(sandbox, protocol::CopyOut{source}, [&](BorrowedFd stream) {
    copy::Reader reader(stream);
    copy::receive_tree(copy::Side::host(), destination, reader, progress);
  });
}

void copy_in_content(const Handle& sandbox, const std::string& path, std::string_view content,
                     std::optional<mode_t> permissions) {
  check_paths("-", path);
  const auto [parent, name] = split_path(path);
  if (path.ends_with('/') || copy::name_of_copy(path) == ".") {
    fail(ErrorCode::invalid_argument, "{} does not name a file", quote(path));
  }
  sandbox.require_current_supervisor("keep a file's mode and links");
  const copy::Destination destination{.path = parent == "/" ? parent : parent + "/",
                                      .source_name = name,
                                      .create_parents = true,
                                      .saves = true,
                                      .keeps_mode = !permissions};
  transfer(sandbox, protocol::CopyIn{destination}, [&](BorrowedFd stream) {
    copy::content_to_stream(stream, content, permissions.value_or(0644));
  });
}

std::string copy_out_content(const Handle& sandbox, const std::string& path, std::size_t limit) {
  check_paths(path, "-");
  std::string content;
  transfer(sandbox, protocol::CopyOut{{.path = path, .follow_link = true}}, [&](BorrowedFd stream) {
    content = in_context(quote(path), [&] { return copy::stream_to_content(stream, limit); });
  });
  return content;
}

void copy_out_file(const Handle& sandbox, const std::string& path, const copy::Half& receive) {
  check_paths(path, "-");
  transfer(sandbox, protocol::CopyOut{{.path = path, .follow_link = true}},
           [&](BorrowedFd stream) { in_context(quote(path), [&] { receive(stream); }); });
}

void copy_tar_in(const Handle& sandbox, BorrowedFd tar, const std::string& directory,
                 const UnpackOptions& options) {
  check_paths("-", directory);
  const copy::Destination destination{.path = directory,
                                      .source_name = ".",
                                      .must_be_directory = true,
                                      .keeps_owners = options.keep_owners,
                                      .skips_unmapped_owners = options.skip_unmapped_owners,
                                      .follows_links = options.follow_links};
  transfer(sandbox, protocol::CopyIn{destination},
           [&](BorrowedFd stream) { copy::tar_to_stream(tar, stream); });
}

void copy_tar_out(const Handle& sandbox, const copy::Source& source, BorrowedFd tar) {
  check_paths(source.path, "-");
  transfer(sandbox, protocol::CopyOut{source}, [&](BorrowedFd stream) {
    copy::stream_to_tar(stream, tar, copy::name_of_copy(source.path));
  });
}

std::optional<FileInfo> stat_file(const Handle& sandbox, const copy::Stat& request) {
  std::vector<FileInfo> found = ask_for_listing(sandbox, request);
  return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
}

std::vector<FileInfo> list_files(const Handle& sandbox, const copy::List& request) {
  return ask_for_listing(sandbox, request);
}

std::string read_range(const Handle& sandbox, const copy::ReadRange& request) {
  std::string content;
  transfer(sandbox, request, [&](BorrowedFd stream) {
    std::string buffer(copy::chunk_size, '\0');
    for (std::size_t count = 1; count > 0;) {
      throw_if_interrupted();
      wait_interruptibly(stream);
      count = read_some(stream, buffer);
      content.append(buffer, 0, count);
    }
  });
  return content;
}

void change_files(const Handle& sandbox, const copy::MakeDirectory& request) {
  ask_for_change(sandbox, request);
}

void change_files(const Handle& sandbox, const copy::Move& request) {
  ask_for_change(sandbox, request);
}

void change_files(const Handle& sandbox, const copy::Remove& request) {
  ask_for_change(sandbox, request);
}

Channel start_watch(const Handle& sandbox, const copy::Watch& request) {
  // A copy server will not do, since no start can succeed while that runs.
  std::optional<Channel> supervisor = sandbox.try_connect();
  if (!supervisor) {
    (void)sandbox.state();  // Throws if it has been removed.
    fail(ErrorCode::not_running, "the sandbox {} is not running, so its files cannot be watched",
         quote(sandbox.record().name));
  }
  ask_copier<copy::Changes>(*supervisor, request);
  return std::move(*supervisor);
}

void prepare_writable_layer(const Handle& sandbox) {
  // A copy server makes the layer, and ends when it finds that we ask for nothing.
  (void)try_start_copy_server(sandbox);
}

}  // namespace hutch::sandbox
