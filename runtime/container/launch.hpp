#pragma once

#include "base/channel.hpp"
#include "runtime/cgroup/cgroup.hpp"
#include "runtime/container/command.hpp"
#include "runtime/container/namespaces.hpp"
#include "runtime/spec/spec.hpp"

// The two ways into a container. Each runs in a child of the supervisor, the first stage, which
// sets up namespaces and leaves the rest to a second: only a new process can be in another pid
// namespace. The second is the supervisor's child too. Both speak the messages of handshake.hpp.
namespace hutch::container {

struct Launch {
  const spec::Spec& spec;
  const Confinement& confinement;
  const cgroup::Cgroup& cgroup;
  const EarlyNamespaces& namespaces;
  Stdio stdio;
  BorrowedFd init_program;
  /// The init's end of its socket.
  BorrowedFd init_socket;
};

/// Creates the container. The second stage becomes its init.
void run_launch(const Launch& launch, const Channel& supervisor);

struct Entry {
  const spec::Process& process;
  const Confinement& confinement;
  const cgroup::Cgroup& cgroup;
  /// The init's pidfd, and the CLONE_NEW flags of the namespaces that it does not share with us.
  BorrowedFd init;
  int namespaces;
  /// See Family.
  bool own_cgroup_namespace;
  Stdio stdio;
};

/// Enters a running container. The second stage becomes the command.
void run_entry(const Entry& entry, const Channel& supervisor);

}  // namespace hutch::container
