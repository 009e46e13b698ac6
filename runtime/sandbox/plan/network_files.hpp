#pragma once

#include <string>

#include "runtime/sandbox/state/store.hpp"

// Edits a sandbox's /etc/hosts and /etc/resolv.conf while they are mounted. The sandbox can change
// them too, and can fill its disk, so a failure to edit one never fails the caller.
namespace hutch::sandbox {

/// Maps the sandbox's hostname to its address on a shared network.
void add_own_address(const Directory& directory, const Record& record, const std::string& address);
void remove_own_address(const Directory& directory, const Record& record,
                        const std::string& address);

/// Rewrites resolv.conf, unless the sandbox has changed what `before` gave it.
void update_resolver_config(const Directory& directory, const Record& before, const Record& after);

/// Gives a sandbox the names of the one whose network it shares, and marks that network as lent.
void borrow_network_files(const Directory& directory, const Directory& lender);
/// Removes that mark, and returns whether it was there.
bool take_lent_mark(const Directory& directory) noexcept;

}  // namespace hutch::sandbox
