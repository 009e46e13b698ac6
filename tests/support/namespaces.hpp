#pragma once

namespace hutch::test {

/// Moves this process to new mount and network namespaces, with loopback up, so that no test can
/// change the machine's mounts or reach its network. Does nothing without the privilege to.
void enter_private_namespaces();

bool in_private_namespaces();

}  // namespace hutch::test
