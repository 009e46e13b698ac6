#include "runtime/sandbox/transfer.hpp"

#include <sys/socket.h>

#include "base/error.hpp"
#include "base/io.hpp"
#include "base/text.hpp"
#include "runtime/container/copy/content.hpp"
#include "runtime/container/copy/receiver.hpp"
#include "runtime/container/copy/tar.hpp"
#include "runtime/sandbox/start.hpp"

namespace hutch::sandbox {
namespace {

using HostHalf = std::function<void(BorrowedFd stream)>;

template <class Request>
void run_halves(const Channel& channel, const Request& request, const HostHalf& host_half) {
  auto [ours, theirs] = make_socket_pair(SOCK_STREAM);
  std::optional<Error> failure;
  try {
    channel.send(request, {theirs});
    theirs.reset();
    host_half(ours);
  } catch (const std::exception&) {
    failure = current_error();
  }
  // The other half now ends, and has removed its draft by the time that it answers.
  ::shutdown(ours.get(), SHUT_RDWR);
  ours.reset();
  try {
    channel.expect<protocol::Done>();
  } catch (const Error& error) {
    // Whichever half failed first, the other saw only the stream break.
    if (!failure || is_disconnection(*failure)) {
      failure = is_disconnection(error)
                    ? Error(ErrorCode::not_running, "the sandbox stopped during the copy")
                    : with_context("in the sandbox", error);
    }
  }
  if (failure) {
    throw Error(*failure);
  }
}

template <class Request>
void transfer(const Handle& sandbox, const Request& request, const HostHalf& host_half) {
  while (true) {
    if (const auto channel = sandbox.try_connect()) {
      return run_halves(*channel, request, host_half);
    }
    // The kernel would let a start mount the same writable layer a second time.
    if (const Handle::Locked locked = sandbox.lock(); !locked.running) {
      NewSupervisor helper = spawn_supervisor();
      helper.channel.send(protocol::Mount{locate(sandbox.store(), locked.record)},
                          {locked.lock.fd()});
      run_halves(helper.channel, request, host_half);
      helper.process.wait();
      return;
    }
  }
}

void check_paths(const std::string& source, const std::string& destination) {
  for (const std::string& path : {source, destination}) {
    if (path.empty() || path.find('\0') != std::string::npos) {
      fail(ErrorCode::invalid_argument, "a path to copy must not be empty or hold a NUL");
    }
  }
}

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
                     mode_t permissions) {
  check_paths("-", path);
  const auto [parent, name] = split_path(path);
  if (path.ends_with('/') || copy::name_of_copy(path) == ".") {
    fail(ErrorCode::invalid_argument, "{} does not name a file", quote(path));
  }
  transfer(sandbox, protocol::CopyIn{{parent + "/", name, true}},
           [&](BorrowedFd stream) { copy::content_to_stream(stream, content, permissions); });
}

std::string copy_out_content(const Handle& sandbox, const std::string& path, std::size_t limit) {
  check_paths(path, "-");
  std::string content;
  transfer(sandbox, protocol::CopyOut{{.path = path, .follow_link = true}}, [&](BorrowedFd stream) {
    content = in_context(quote(path), [&] { return copy::stream_to_content(stream, limit); });
  });
  return content;
}

void copy_tar_in(const Handle& sandbox, const std::string& directory) {
  check_paths("-", directory);
  transfer(sandbox, protocol::CopyIn{{directory, ".", false, true}}, copy::tar_to_stream);
}

void copy_tar_out(const Handle& sandbox, const copy::Source& source) {
  check_paths(source.path, "-");
  transfer(sandbox, protocol::CopyOut{source}, [&](BorrowedFd stream) {
    copy::stream_to_tar(stream, copy::name_of_copy(source.path));
  });
}

}  // namespace hutch::sandbox
