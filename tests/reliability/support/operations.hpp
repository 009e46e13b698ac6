#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "tests/reliability/support/scene.hpp"
#include "tests/reliability/support/tracer.hpp"

namespace hutch::test {

struct Aftermath {
  /// The command reported success, so its effect must be there.
  bool succeeded = false;
  /// What Hutch does not promise to sync may be lost.
  bool lost_power = false;
  /// Its sandboxes were removed while it ran, so there is only clearing up to do.
  bool lost_sandboxes = false;
};

/// A command that may be cut short anywhere.
struct Operation {
  std::string name;
  /// Makes what the command works on, and returns the command's arguments.
  Words (*prepare)(const Scene&);
  /// Checks that the command took effect wholly or not at all, that it harmed nothing and that it
  /// works now. Then removes, as a user would, all that was made.
  void (*recover)(const Scene&, const Aftermath&);
};

std::ostream& operator<<(std::ostream& stream, const Operation& operation);

std::vector<Operation> operations();
/// Those of them that concern networks, volumes, restarts and names.
std::vector<Operation> service_operations();
/// Those of them that only start a sandbox.
std::vector<Operation> launches();
/// Those that work on a sandbox that is running.
std::vector<Operation> operations_on_a_sandbox();

/// Removes, as a user would, whatever any of them may have made.
void clear_away(const Scene& scene);

/// Runs it without a fault, so that the store's lasting directories exist, and takes the inventory.
/// Returns the steps that it took.
std::vector<Step> rehearse(const Scene& scene, const Operation& operation);

}  // namespace hutch::test
