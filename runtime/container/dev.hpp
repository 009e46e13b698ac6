#pragma once

#include <sys/types.h>

#include <span>
#include <vector>

#include "base/root.hpp"
#include "hutch/process.hpp"
#include "runtime/spec/spec.hpp"

// The container's /dev. Once the container runs it can change what is there, so a device is known
// by its descriptor and never by its name.
namespace hutch::container {

/// The devices that every container has.
std::vector<spec::Device> default_devices();
/// The rules that let it use those, and its terminals.
std::vector<spec::DeviceRule> default_device_rules();

/// Fills a new tmpfs with the nodes and the usual links. `base` is the host id of their owner.
void populate_dev(BorrowedFd dev, std::span<const spec::Device> devices, uid_t base);

/// Creates the nodes and links in a root that has all its mounts. Where no node can be created, the
/// host's is bound. Unless it `owns_dev`, it changes nothing in /dev, and only checks the nodes.
void create_devices(const Root& root, std::span<const spec::Device> devices, bool owns_dev);

/// Returns an empty Fd if /dev/null is missing or is not the null device.
Fd try_open_null_device(const Root& root, int flags);

struct Terminal {
  Fd master;
  Fd slave;
};
/// A new terminal from the container's own devpts.
Terminal open_terminal(const Root& root, TerminalSize size);
void resize_terminal(BorrowedFd master, TerminalSize size);

}  // namespace hutch::container
