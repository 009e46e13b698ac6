#include "runtime/copy/halves.hpp"

#include <sys/socket.h>

#include <optional>

#include "base/debug.hpp"
#include "base/disconnection.hpp"
#include "base/error.hpp"
#include "base/io.hpp"
#include "runtime/copy/stream.hpp"

namespace hutch::copy {

void run_halves(const Half& start_other, const Half& ours,
                const std::function<void()>& await_other) {
  auto [our_end, their_end] = make_socket_pair(SOCK_STREAM);
  // With room for a few pieces, neither half waits for the other. The kernel may give less.
  constexpr int room = 2 * chunk_size;
  for (const Fd* end : {&our_end, &their_end}) {
    ::setsockopt(end->get(), SOL_SOCKET, SO_SNDBUF, &room, sizeof room);
  }
  std::optional<Error> failure;
  try {
    start_other(their_end);
    their_end.reset();
    HUTCH_DEBUG("passed the stream to the other half of the copy");
    ours(our_end);
  } catch (const std::exception&) {
    failure = current_error();
  }
  // This ends the other half, which removes its temporary file before it answers.
  ::shutdown(our_end.get(), SHUT_RDWR);
  our_end.reset();
  try {
    await_other();
    HUTCH_DEBUG("the other half of the copy finished");
  } catch (const Error& error) {
    // The half that failed second saw only that the stream broke.
    if (!failure || is_disconnection(*failure)) {
      failure = error;
    }
  }
  if (failure) {
    throw Error(*failure);
  }
}

void check_paths(const std::string& source, const std::string& destination) {
  for (const std::string& path : {source, destination}) {
    if (path.empty() || path.find('\0') != std::string::npos) {
      fail(ErrorCode::invalid_argument, "a path to copy must not be empty or hold a NUL");
    }
  }
}

}  // namespace hutch::copy
