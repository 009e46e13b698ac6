#pragma once

#include <string>

// These act in the test's own network and mount namespaces.
namespace hutch::test {

/// An address of this namespace that is not a loopback one. It is reserved for documentation.
std::string remote_address();

/// Throws unless something comes to listen there.
void await_listener(const std::string& address, int port);

/// Replaces /etc/hosts for as long as it lives.
class HostsFile {
 public:
  explicit HostsFile(const std::string& path);
  HostsFile(const HostsFile&) = delete;
  HostsFile& operator=(const HostsFile&) = delete;
  ~HostsFile();
};

}  // namespace hutch::test
