#include "runtime/sandbox/supervisor/copier.hpp"

#include "base/files.hpp"
#include "runtime/container/copy/inside.hpp"
#include "runtime/container/copy/receiver.hpp"
#include "runtime/container/rootfs.hpp"
#include "runtime/sandbox/disk_limit.hpp"
#include "runtime/sandbox/process.hpp"
#include "runtime/sandbox/store.hpp"
#include "runtime/sandbox/supervisor/files.hpp"
#include "runtime/sandbox/supervisor/plan.hpp"

namespace hutch::sandbox {
namespace {

/// Returns the sandbox's user. No descriptor of the host's files stays open.
std::string enter_stored_files(const protocol::Location& location, bool only_reading) {
  const Directory directory = Store(location.store).try_open(location.id).value();
  const Record record = directory.try_read_record().value();
  prepare_files(directory, record, location);
  spec::Spec spec = plan_stored_files(record, directory.path(), location);
  // A sandbox that can no longer start must still give up its files.
  std::erase_if(spec.mounts, [&](const spec::Mount& mount) {
    return only_reading && mount.type == "bind" && !try_status_of(current_directory, mount.source);
  });
  container::Rootfs rootfs(spec, {});
  if (!only_reading) {
    impose_disk_limit(directory, record);
  }
  rootfs.enter();
  rootfs.seal();
  return run_config_of(record).user;
}

}  // namespace

bool is_copy_request(const Message& message) {
  return message.is<protocol::CopyIn>() || message.is<protocol::CopyOut>();
}

void serve_copy(Message request, const std::string& user, const Channel& client) {
  const Fd stream = request.take_fd();
  if (request.is<protocol::CopyIn>()) {
    copy::Reader reader(stream);
    copy::receive_tree(copy::confine_to_container(user), request.as<protocol::CopyIn>().destination,
                       reader);
  } else {
    copy::Writer writer(stream);
    copy::send_tree(copy::confine_to_container(""), request.as<protocol::CopyOut>().source, writer);
  }
  client.send(protocol::Done{});
}

void serve_stopped_copy(const protocol::Location& location, const Channel& client) {
  Message request = client.receive();
  const std::string user = enter_stored_files(location, request.is<protocol::CopyOut>());
  serve_copy(std::move(request), user, client);
}

}  // namespace hutch::sandbox
