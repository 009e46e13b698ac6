#include "runtime/copy/tar.hpp"

#include "base/channel.hpp"
#include "base/helper.hpp"
#include "base/spawn.hpp"

namespace hutch::copy {
namespace {

void run_helper(BorrowedFd stream, std::vector<std::string> arguments) {
  auto [channel, theirs] = Channel::open_to("hutch-tar");
  arguments.insert(arguments.begin(), helper_path("hutch-tar"));
  Child helper = spawn({.argv = std::move(arguments),
                        .fds = {standard_input, standard_output, standard_error, theirs, stream}});
  theirs.reset();
  channel.expect<TarDone>();
  helper.wait();
}

}  // namespace

void stream_to_tar(BorrowedFd stream, const std::string& name) {
  run_helper(stream, {name});
}

void tar_to_stream(BorrowedFd stream) {
  run_helper(stream, {});
}

}  // namespace hutch::copy
