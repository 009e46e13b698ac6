#include <sys/prctl.h>

#include <csignal>

#include "base/error.hpp"
#include "base/helper.hpp"
#include "base/io.hpp"
#include "runtime/copy/file_calls.hpp"
#include "runtime/copy/halves.hpp"
#include "runtime/workspace/jobs.hpp"
#include "runtime/workspace/volume_jobs.hpp"

namespace hutch::workspace {
namespace {

void serve(Message job, const Channel& caller) {
  if (job.is<Clone>()) {
    caller.send(perform(job.as<Clone>()));
  } else if (job.is<Replace>()) {
    caller.send(perform(job.as<Replace>()));
  } else if (job.is<Pack>()) {
    const Fd socket = job.take_fd();
    caller.send(perform(job.as<Pack>(), socket));
  } else if (job.is<Compare>()) {
    caller.send(perform(job.as<Compare>()));
  } else if (job.is<Revise>()) {
    const Fd inotify = job.fds.empty() ? Fd() : job.take_fd();
    caller.send(perform(job.as<Revise>(), inotify));
  } else if (job.is<Fill>()) {
    caller.send(perform(job.as<Fill>()));
  } else if (job.is<FinishFill>()) {
    caller.send(perform(job.as<FinishFill>()));
  } else if (job.is<Measure>()) {
    caller.send(perform(job.as<Measure>()));
  } else if (job.is<copy::List>()) {
    const auto side = copy::Side::container(Root(job.take_fd()), {});
    caller.send(copy::perform(side, job.as<copy::List>()));
  } else {
    const Send send = job.as<Send>();
    Root root(job.take_fd());
    const Fd stream = job.take_fd();
    copy::Writer writer(stream);
    copy::send_tree(copy::Side::container(std::move(root), {}),
                    {.path = send.path, .follow_link = true}, writer);
    caller.send(Finished{});
  }
}

}  // namespace
}  // namespace hutch::workspace

int main() {
  using namespace hutch;
  return run_helper("the caller", [](const Channel& caller) {
    // The caller holds the locks that make the job safe, and waits for it in the thread that
    // started us.
    check(::prctl(PR_SET_PDEATHSIG, SIGKILL), "end with the caller");
    Message job = caller.receive();
    if (wait_for(caller.fd(), POLLRDHUP, std::chrono::milliseconds(0))) {
      return;  // The caller ended before the signal was set up.
    }
    raise_descriptor_limit();
    workspace::serve(std::move(job), caller);
  });
}
