#pragma once

#include <array>
#include <string>
#include <vector>

#include "runtime/container/oom_order.hpp"
#include "runtime/sandbox/state/record.hpp"
#include "runtime/spec/spec.hpp"

namespace hutch::sandbox {

/// A script goes to the first of these that the sandbox has. Its PATH may lead to no shell.
inline constexpr std::array shell_programs = {"bash", "/bin/bash", "sh", "/bin/sh"};

std::string hostname_of(const Record& record);
/// The names that /etc/hosts gives the sandbox, with the full one first if it has a domain.
std::string own_names_of(const Record& record);
std::string working_dir_of(const Record& record);
const std::string& user_of(const Record& record);
/// Returns the same user by the ids that its files have in the store.
std::string stored_user_of(const Record& record);

/// Returns the image's config, overridden by the user's settings.
images::RunConfig run_config_of(const Record& record);

/// The sandbox's own command, as its arguments alone and in full.
std::vector<std::string> command_of(const Record& record);
spec::Process main_process(const Record& record);

/// Returns the process for an exec. What `request` leaves empty is taken from the sandbox.
spec::Process exec_process(const Record& record, spec::Process request);

/// Fills in what the sandbox's settings leave open: root as the default user, the limit on
/// descriptors and the OOM score. The last two depend on the caller, which must be the supervisor.
spec::Process with_defaults(spec::Process process, container::OomRank rank);

/// Returns NAME=VALUE for each variable.
std::vector<std::string> to_entries(const Variables& variables);

/// Adds each NAME=VALUE, replacing any earlier value. An entry without '=' is dropped, so that an
/// image cannot ask for the host's value.
void set_variables(std::vector<std::string>& environment, const std::vector<std::string>& entries);

/// A relative path starts at the sandbox's working directory.
std::string resolve_guest_path(const Record& record, const std::string& path);

}  // namespace hutch::sandbox
