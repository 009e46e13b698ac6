#pragma once

#include <functional>

#include "base/spawn.hpp"
#include "runtime/cgroup/paths.hpp"
#include "runtime/container/command.hpp"
#include "runtime/container/handshake.hpp"
#include "runtime/container/namespaces.hpp"
#include "runtime/spec/spec.hpp"

// Creating a container, and entering one that runs. The caller, here called the supervisor, is a
// sandbox's supervisor or hutch-oci. It forks a first stage, which sets up the namespaces. That
// forks a second, because only a new process can be in another pid namespace. Both are the caller's
// children.
namespace hutch::container {

struct Stages {
  /// Has pid 0 if one process does the work of both stages.
  Child first;
  Handshake handshake;
};

struct Launch {
  const spec::Spec& spec;
  const Confinement& confinement;
  const cgroup::Paths& cgroups;
  const EarlyNamespaces& namespaces;
  Stdio stdio;
  /// If it is empty, the command itself is the container's first process.
  BorrowedFd init_program;
  /// The init's end of its socket.
  BorrowedFd init_socket;
  /// How many descriptors after stderr the command inherits, if the caller inherited them.
  int preserved_fds = 0;
  /// If it is set, the second stage waits after Go for a connection to this listening socket, and
  /// for another Go from there.
  BorrowedFd start_socket;
  /// These optional callbacks run in the second stage. Before `before_pivot`, that stage sends
  /// Mounted and waits for Go.
  std::function<void()> before_pivot;
  std::function<void()> before_exec;
};

/// Creates the container, in the v2 cgroup `cgroup`.
Stages launch_container(const Launch& launch, BorrowedFd cgroup);

struct ExecLaunch {
  const spec::Process& process;
  const Confinement& confinement;
  const cgroup::Paths& cgroups;
  /// The init's pidfd, and the CLONE_NEW flags of the namespaces that it does not share with us.
  BorrowedFd init;
  int namespaces;
  /// Gives the command a cgroup namespace of its own, by which ProcessTree finds its processes.
  bool own_cgroup_namespace;
  Stdio stdio;
  int preserved_fds = 0;
  /// The container's root, if it has no mount namespace whose root that is.
  BorrowedFd root;
};

/// Enters a running container. The second stage becomes the command.
Stages enter_container(const ExecLaunch& launch, BorrowedFd cgroup);

}  // namespace hutch::container
