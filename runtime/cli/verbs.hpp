#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "runtime/cli/command_line.hpp"

namespace hutch::cli {

struct Verb {
  std::string_view name;
  std::string_view summary;
  /// Returns the exit status. Null if the verb has subcommands.
  int (*run)(CommandLine&) = nullptr;
  std::span<const Verb> (*subcommands)() = nullptr;
};

struct Area {
  std::string_view title;
  std::span<const Verb> verbs;
};

std::vector<Area> areas();
std::vector<Verb> verbs_of(std::span<const Area> areas);
/// `command` is what precedes `name` on the line, as in "hutch snapshot".
Verb find_verb(std::span<const Verb> verbs, std::string_view command, std::string_view name);

inline constexpr const char* program_summary = "Sandboxes from OCI images, with no daemon";

struct Candidate {
  std::string word;
  std::string description;
};

/// Completes the last of `words`, which follow "hutch". Without a candidate, shells offer files.
std::vector<Candidate> complete(std::span<const std::string> words);

// Each verb declares its flags, parses the line, calls the public API and prints the result.
using VerbFunction = int(CommandLine& line);
VerbFunction run, create, exec, cp, ps, inspect, logs, stats, port, publish, unpublish;
VerbFunction start, stop, restart, kill, wait, pause, unpause, update, rm;
VerbFunction attach, rename, events, serve, service;
VerbFunction pull, push, build, load, import_rootfs, save, commit, list_images, tag, remove_images,
    prune;
VerbFunction login, logout;
VerbFunction fork, diff, upload, net_log, serve_mcp;
VerbFunction doctor, reset, completion;
VerbFunction top, export_rootfs, history, info, version, system_df;
VerbFunction inspect_containers, inspect_images;
VerbFunction prune_containers, prune_images, prune_networks, prune_volumes, prune_builds,
    system_prune;

std::span<const Verb> container_family();
std::span<const Verb> image_family();
std::span<const Verb> builder_family();
std::span<const Verb> system_family();
std::span<const Verb> desktop_verbs();
std::span<const Verb> file_verbs();
std::span<const Verb> job_verbs();
std::span<const Verb> network_verbs();
std::span<const Verb> shell_verbs();
std::span<const Verb> snapshot_verbs();
std::span<const Verb> artifact_verbs();
std::span<const Verb> kernel_verbs();
std::span<const Verb> workspace_verbs();
std::span<const Verb> memory_store_verbs();
std::span<const Verb> vault_verbs();
std::span<const Verb> volume_verbs();

}  // namespace hutch::cli
