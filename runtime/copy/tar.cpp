#include "runtime/copy/tar.hpp"

#include "base/channel.hpp"
#include "base/debug.hpp"
#include "base/helper.hpp"
#include "base/spawn.hpp"

namespace hutch::copy {
namespace {

void run_helper(BorrowedFd input, BorrowedFd output, BorrowedFd stream,
                std::vector<std::string> arguments) {
  auto [channel, theirs] = Channel::open_to("hutch-tar");
  arguments.insert(arguments.begin(), helper_path("hutch-tar"));
  Child helper = spawn({.argv = std::move(arguments), .fds = {input, output, {}, theirs, stream}});
  HUTCH_DEBUG("started hutch-tar");
  theirs.reset();
  channel.expect<TarDone>();
  helper.wait();
  HUTCH_DEBUG("hutch-tar converted the whole stream");
}

}  // namespace

void stream_to_tar(BorrowedFd stream, BorrowedFd tar, const std::string& name) {
  run_helper({}, tar, stream, {name});
}

void tar_to_stream(BorrowedFd tar, BorrowedFd stream) {
  run_helper(tar, {}, stream, {});
}

}  // namespace hutch::copy
