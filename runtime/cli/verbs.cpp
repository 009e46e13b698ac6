#include "runtime/cli/verbs.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "runtime/cli/suggestion.hpp"
#include "runtime/cli/unsupported.hpp"

namespace hutch::cli {
namespace {

struct Alias {
  std::string_view family;
  std::string_view name;
  std::string_view verb;
};

/// One without a family is for all that have its verb.
constexpr std::array aliases = {Alias{"", "list", "ls"}, Alias{"", "remove", "rm"},
                                Alias{"container", "ps", "ls"}, Alias{"image", "rmi", "rm"},
                                Alias{"hutch", "buildx", "builder"}};

constexpr std::array sandbox_verbs = {
    Verb{"run", "Run a command in a new sandbox", run},
    Verb{"create", "Make a sandbox as run does, without starting it", create},
    Verb{"exec", "Run a command in a running sandbox", exec},
    Verb{"job", "Run commands in the background of a sandbox", nullptr, job_verbs},
    Verb{"cp", "Copy files into or out of a sandbox", cp},
    Verb{"file", "List, read, move, delete and watch a sandbox's files", nullptr, file_verbs},
    Verb{"ps", "List sandboxes", ps},
    Verb{"inspect", "Show all about sandboxes, images, networks or volumes", inspect},
    Verb{"logs", "Show what a sandbox's command wrote", logs},
    Verb{"attach", "Join the command of a running sandbox", attach},
    Verb{"events", "Show what happens in the store", events},
    Verb{"stats", "Show what sandboxes use of CPU, memory and pids", stats},
    Verb{"top", "List the processes in a sandbox", top},
    Verb{"port", "Show a sandbox's published ports", port},
    Verb{"publish", "Publish a port of a running sandbox", publish},
    Verb{"unpublish", "Close a published port", unpublish},
    Verb{"network", "Manage the networks that sandboxes share", nullptr, network_verbs},
    Verb{"stop", "Ask sandboxes to stop, and kill them if they do not", stop},
    Verb{"start", "Start sandboxes that are new or have stopped", start},
    Verb{"restart", "Stop sandboxes, and start them again", restart},
    Verb{"kill", "Send a signal to sandboxes", kill},
    Verb{"wait", "Wait until sandboxes stop, or are healthy", wait},
    Verb{"pause", "Freeze every process in sandboxes", pause},
    Verb{"unpause", "Let paused sandboxes go on", unpause},
    Verb{"update", "Change the limits or the network of sandboxes", update},
    Verb{"rename", "Give a sandbox another name", rename},
    Verb{"service", "Run sandboxes as a systemd service", service},
    Verb{"volume", "Manage the directories that outlive sandboxes", nullptr, volume_verbs},
    Verb{"rm", "Delete sandboxes", rm}};

constexpr std::array image_verbs = {
    Verb{"pull", "Fetch an image from a registry, or build a built-in one", pull},
    Verb{"push", "Send an image to a registry", push},
    Verb{"build", "Make an image of a Dockerfile, or of an environment", build},
    Verb{"load", "Add the images of an OCI layout or a Docker archive", load},
    Verb{"import", "Make an image of a tar of a root filesystem", import_rootfs},
    Verb{"save", "Write images to a tar", save},
    Verb{"export", "Write a sandbox's root filesystem to a tar", export_rootfs},
    Verb{"commit", "Make an image of a sandbox", commit},
    Verb{"images", "List images", list_images},
    Verb{"history", "Show how an image was made", history},
    Verb{"tag", "Give an image a further name", tag},
    Verb{"rmi", "Remove images", remove_images},
    Verb{"prune", "Remove the images that have no name and no sandbox", prune},
    Verb{"login", "Keep a password for a registry", login},
    Verb{"logout", "Forget the password for a registry", logout}};

constexpr std::array agent_verbs = {
    Verb{"fork", "Start a new session from a sandbox's files and workspace", fork},
    Verb{"snapshot", "Keep a sandbox's files under a name, and go back to them", nullptr,
         snapshot_verbs},
    Verb{"shell", "Run commands in shells that keep their state", nullptr, shell_verbs},
    Verb{"diff", "Show which files a sandbox has changed", diff},
    Verb{"kernel", "Run code in an interpreter that keeps its variables", nullptr, kernel_verbs},
    Verb{"upload", "Attach files to a session, read-only", upload},
    Verb{"artifact", "Keep and fetch the files that sessions deliver", nullptr, artifact_verbs},
    Verb{"workspace", "List, read and delete the workspaces of sessions", nullptr, workspace_verbs},
    Verb{"memory-store", "Manage the directories that sessions share", nullptr, memory_store_verbs},
    Verb{"vault", "Keep secrets that sandboxes use without seeing them", nullptr, vault_verbs},
    Verb{"net-log", "Show a sandbox's connections, and the rule that decided on each", net_log},
    Verb{"mcp", "Give an agent one sandbox, as an MCP server on stdio", serve_mcp}};

constexpr std::array family_verbs = {
    Verb{"container", "The commands for sandboxes", nullptr, container_family},
    Verb{"image", "The commands for images", nullptr, image_family},
    Verb{"builder", "The commands for builds, also named buildx", nullptr, builder_family},
    Verb{"system", "The commands for a whole store", nullptr, system_family}};

constexpr std::array host_verbs = {
    Verb{"serve", "Give Docker's clients a socket, for one command or until stopped", serve},
    Verb{"doctor", "Try what this host can do, and show how to fix the rest", doctor},
    Verb{"info", "Describe the host and the store", info},
    Verb{"reset", "Delete a store, with all that is in it", reset},
    Verb{"completion", "Show the script that completes commands in a shell", completion},
    Verb{"version", "Show the version", version}};

}  // namespace

std::vector<Area> areas() {
  return {{"Sandboxes", sandbox_verbs},        {"Images", image_verbs},
          {"Desktop", desktop_verbs()},        {"Agents", agent_verbs},
          {"Docker's families", family_verbs}, {"Host", host_verbs}};
}

std::vector<Verb> verbs_of(std::span<const Area> areas) {
  std::vector<Verb> verbs;
  for (const Area& area : areas) {
    verbs.insert(verbs.end(), area.verbs.begin(), area.verbs.end());
  }
  return verbs;
}

Verb find_verb(std::span<const Verb> verbs, std::string_view command, std::string_view name) {
  const auto* alias = std::ranges::find_if(
      aliases, [&](const Alias& one) { return one.name == name && command.ends_with(one.family); });
  std::vector<std::string_view> names;
  for (const Verb& verb : verbs) {
    if (verb.name == name || (alias != aliases.end() && verb.name == alias->verb)) {
      return verb;
    }
    names.push_back(verb.name);
  }
  refuse_unsupported_verb(name);
  fail(ErrorCode::invalid_argument, "unknown command {}{}; see '{} --help'", quote(name),
       suggest(name, names), command);
}

}  // namespace hutch::cli
