#include "netns/gateway/supervisor_client.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"

namespace hutch::netns {

void SupervisorClient::report(const NetworkEvent& event) {
  const std::lock_guard lock(mutex_);
  channel_.send(protocol::Report{event});
  channel_.expect<protocol::Done>();
}

protocol::Members SupervisorClient::find_members(const protocol::FindMembers& question) {
  const std::lock_guard lock(mutex_);
  channel_.send(question);
  return channel_.expect<protocol::Members>();
}

Secrets SupervisorClient::read_vault(const std::string& vault) {
  std::unique_lock lock(mutex_);
  channel_.send(protocol::OpenVault{vault});
  Message answer = channel_.receive();
  lock.unlock();
  if (answer.fds.empty()) {
    return {};
  }
  return in_context(fmt::format("the vault {}", quote(vault)),
                    [&] { return decode_vault(read_all(answer.take_fd(), default_file_limit)); });
}

}  // namespace hutch::netns
