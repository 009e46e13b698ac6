#pragma once

#include <functional>

#include "base/spawn.hpp"
#include "runtime/cgroup/paths.hpp"
#include "runtime/container/command.hpp"
#include "runtime/container/handshake.hpp"
#include "runtime/container/namespaces.hpp"
#include "runtime/spec/spec.hpp"

// The two ways into a container, for a sandbox's supervisor and for hutch-oci, which plays that
// part for a moment. Each forks a first stage, which sets up namespaces and leaves the rest to a
// second: only a new process can be in another pid namespace. Both are the caller's children.
namespace hutch::container {

struct Stages {
  /// No process, if the second does its work too.
  Child first;
  Handshake handshake;
};

struct Launch {
  const spec::Spec& spec;
  const Confinement& confinement;
  const cgroup::Paths& cgroups;
  const EarlyNamespaces& namespaces;
  Stdio stdio;
  /// Without it, the command itself is the container's first process.
  BorrowedFd init_program;
  /// The init's end of its socket.
  BorrowedFd init_socket;
  /// How many descriptors after stderr the command inherits.
  int preserved_fds = 0;
  /// A listening socket. After Go, the second stage waits there to hear it again from another.
  BorrowedFd gate;
  /// Each runs in the second stage, if it is set. For the first, that stage sends Mounted and
  /// waits.
  std::function<void()> before_pivot;
  std::function<void()> before_exec;
};

/// Creates the container, in the v2 cgroup `cgroup`.
Stages launch_container(const Launch& launch, BorrowedFd cgroup);

struct Entry {
  const spec::Process& process;
  const Confinement& confinement;
  const cgroup::Paths& cgroups;
  /// The init's pidfd, and the CLONE_NEW flags of the namespaces that it does not share with us.
  BorrowedFd init;
  int namespaces;
  /// See ProcessTree.
  bool own_cgroup_namespace;
  Stdio stdio;
  int preserved_fds = 0;
};

/// Enters a running container. The second stage becomes the command.
Stages enter_container(const Entry& entry, BorrowedFd cgroup);

}  // namespace hutch::container
