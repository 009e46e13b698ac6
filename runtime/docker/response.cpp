#include "runtime/docker/response.hpp"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include <future>
#include <thread>

#include "base/io.hpp"
#include "runtime/docker/http_connection.hpp"

namespace hutch::docker {
namespace {

/// It ends with a newline, as what Go's encoder writes does.
std::string to_json_line(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

/// docker-py reads a head through a buffer and the stream from the bare socket, so it would lose
/// any output that arrived with the head. The kernel has no event for a socket that was read empty.
void wait_until_read(BorrowedFd socket) {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + 2s;
  int unread = 0;
  for (auto pause = 20us; ::ioctl(socket.get(), SIOCOUTQ, &unread) == 0 && unread > 0 &&
                          std::chrono::steady_clock::now() < deadline;
       pause = std::min(2 * pause, 20'000us)) {
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace

int http_status_of(const Error& error) {
  if (const auto* own = dynamic_cast<const StatusError*>(&error)) {
    return own->status();
  }
  switch (error.code()) {
    case ErrorCode::invalid_argument:
    case ErrorCode::command_not_found:
    case ErrorCode::command_not_executable:
      return 400;
    case ErrorCode::not_found:
      return 404;
    case ErrorCode::conflict:
    case ErrorCode::not_running:
      return 409;
    case ErrorCode::unsupported:
      return 501;
    default:
      return 500;
  }
}

Response::Response(HttpConnection& connection)
    : connection_(connection),
      headers_{{"Api-Version", newest_version.text()},
               {"Docker-Experimental", "false"},
               {"Ostype", "linux"},
               {"Server", "Hutch/" HUTCH_VERSION " (linux)"}} {}

BorrowedFd Response::socket() const {
  return connection_.socket();
}

void Response::add_header(std::string name, std::string value) {
  headers_.emplace_back(std::move(name), std::move(value));
}

void Response::send(int status) {
  has_begun_ = true;
  connection_.send_whole(status, headers_, {});
}

void Response::send(int status, std::string_view content_type, std::string_view body) {
  add_header("Content-Type", std::string(content_type));
  has_begun_ = true;
  connection_.send_whole(status, headers_, body);
}

void Response::send_json(int status, const Json& body) {
  send(status, json_type, to_json_line(body));
}

void Response::begin(std::string_view content_type) {
  if (!std::exchange(has_begun_, true)) {
    add_header("Content-Type", std::string(content_type));
    connection_.begin_stream(headers_);
  }
}

void Response::write(std::string_view data) {
  connection_.send_piece(data);
}

void Response::write_json(const Json& value) {
  begin(json_type);
  write(to_json_line(value));
}

void Response::write_through(std::string_view content_type,
                             const std::function<void(BorrowedFd)>& produce) {
  Pipe pipe = make_pipe();
  std::future<void> copier = std::async(std::launch::async, [&] {
    const Fd source = std::move(pipe.read);
    std::string buffer(64 << 10, '\0');
    while (const std::size_t count = read_some(source, buffer)) {
      begin(content_type);
      write({buffer.data(), count});
    }
  });
  produce(Fd(std::move(pipe.write)));
  copier.get();
  begin(content_type);
}

Response::RawStream Response::take_over(std::string_view content_type) {
  add_header("Content-Type", std::string(content_type));
  has_begun_ = true;
  RawStream stream{connection_.socket(), connection_.take_over(headers_)};
  wait_until_read(stream.socket);
  return stream;
}

}  // namespace hutch::docker
