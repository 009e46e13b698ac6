#include "runtime/config/session.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/workspace/workspace.hpp"

namespace hutch::sandbox {
namespace {

template <class Text, class Parse>
auto parse_named(std::string_view kind, const std::vector<Text>& texts, Parse parse) {
  std::vector<decltype(parse(""))> parsed;
  for (const Text& each : texts) {
    const std::string text(each);
    in_context(fmt::format("the {} {}", kind, quote(text)), [&] {
      auto one = parse(text);
      if (std::ranges::count(parsed, one.name, &decltype(one)::name) > 0) {
        fail(ErrorCode::invalid_argument, "another is named {} too", quote(one.name));
      }
      if constexpr (requires { one.source; }) {
        check_text(one.source);
      }
      parsed.push_back(std::move(one));
    });
  }
  return parsed;
}

std::uint64_t parse_disk_limit(const std::string& text) {
  constexpr std::uint64_t least = 1 << 20;
  const std::uint64_t limit = parse_size(text);
  if (limit < least) {
    fail(ErrorCode::invalid_argument, "it must be at least {}", format_size(least));
  }
  return limit;
}

}  // namespace

SessionSettings make_session_settings(const SandboxConfig& config) {
  SessionSettings session{
      .agent = config.agent || !config.uploads.empty() || !config.skills.empty() ||
               !config.plugins.empty() || !config.memory_stores.empty(),
      .resources = {parse_named("upload", config.uploads, workspace::parse_upload),
                    parse_named("skill", config.skills, workspace::parse_bundle),
                    parse_named("plugin", config.plugins, workspace::parse_bundle),
                    parse_named("memory store", config.memory_stores, workspace::parse_binding)},
      .starts_in_workspace = config.working_dir.is_default(),
      .ttl = parse_time_limit("ttl", config.ttl),
      .idle_timeout = parse_time_limit("idle_timeout", config.idle_timeout),
      .pauses_when_idle = config.idle_action == "pause"};
  if (!session.pauses_when_idle && config.idle_action != "stop") {
    fail(ErrorCode::invalid_argument, "idle_action must be 'stop' or 'pause', not {}",
         quote(config.idle_action));
  }
  if (config.disk_limit) {
    session.disk_limit =
        in_context("disk_limit", [&] { return parse_disk_limit(*config.disk_limit); });
  }
  return session;
}

void check_mounts_beside_workspace(const std::vector<spec::Mount>& mounts) {
  const std::string top = fmt::format("{}/", workspace::guest_path);
  for (const spec::Mount& mount : mounts) {
    const std::string path = mount.destination + "/";
    const auto is_in = [&](const char* name) { return path.starts_with(top + name + "/"); };
    if (top.starts_with(path) || is_in(workspace::memories_directory) ||
        std::ranges::any_of(workspace::resource_directories, is_in)) {
      fail(ErrorCode::invalid_argument,
           "a mount on {} would hide a part of the session's {}; choose another place",
           quote(mount.destination), workspace::guest_path);
    }
  }
}

std::optional<std::chrono::milliseconds> parse_time_limit(const char* field,
                                                          const std::optional<std::string>& text) {
  return in_context(field, [&] {
    const auto limit = text && text != "-1" ? std::optional(parse_duration(*text)) : std::nullopt;
    check_time_limit(limit);
    return limit;
  });
}

void check_time_limit(std::optional<std::chrono::milliseconds> limit) {
  constexpr std::chrono::years longest(100);
  if (limit && (limit->count() <= 0 || *limit > longest)) {
    fail(ErrorCode::invalid_argument, "a time limit must be more than 0, and at most {} years",
         longest.count());
  }
}

}  // namespace hutch::sandbox
