#include "runtime/sandbox/supervisor/copier.hpp"

#include "runtime/container/copy/inside.hpp"
#include "runtime/container/copy/receiver.hpp"
#include "runtime/container/rootfs.hpp"
#include "runtime/sandbox/process.hpp"
#include "runtime/sandbox/store.hpp"
#include "runtime/sandbox/supervisor/plan.hpp"

namespace hutch::sandbox {
namespace {

/// Returns the sandbox's user. No descriptor of the host's files stays open.
std::string enter_stored_files(const protocol::Location& location) {
  const Directory directory = Store(location.store).try_open(location.id).value();
  const Record record = directory.try_read_record().value();
  directory.ensure_writable_layer(location.layers.back());
  const spec::Spec spec = plan_stored_files(record, directory.path(), location);
  container::Rootfs rootfs(spec, {});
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
  serve_copy(std::move(request), enter_stored_files(location), client);
}

}  // namespace hutch::sandbox
