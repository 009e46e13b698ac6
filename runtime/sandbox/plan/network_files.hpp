#pragma once

#include <string>

#include "runtime/sandbox/state/store.hpp"

// Edits a sandbox's /etc/hosts and /etc/resolv.conf while they are mounted. One that the sandbox
// has made very large is left alone.
namespace hutch::sandbox {

/// Maps the sandbox's hostname to its address on a shared network.
void add_own_address(const Directory& directory, const Record& record, const std::string& address);
/// A sandbox must not be able to hinder its disconnection, so this passes over a failure.
void remove_own_address(const Directory& directory, const Record& record,
                        const std::string& address);

/// Rewrites resolv.conf, unless the sandbox has changed what `before` gave it.
void update_resolver_config(const Directory& directory, const Record& before, const Record& after);

/// Gives a sandbox the names of the one whose network it shares, and marks that network as lent.
void borrow_network_files(const Directory& directory, const Directory& lender);
/// Removes that mark, and returns whether it was there.
bool take_lent_mark(const Directory& directory) noexcept;

}  // namespace hutch::sandbox
