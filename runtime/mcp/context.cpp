#include "runtime/mcp/context.hpp"

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/result.hpp"
#include "base/text.hpp"

namespace hutch::mcp {
namespace {

/// Whether the word is "~" or "~USER". Such a word needs no quoting in a shell.
bool is_tilde_prefix(std::string_view word) {
  constexpr std::string_view name_letters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
  // To bash, "~-" and "~0" are directories that it has been in.
  return word.starts_with('~') && word.find_first_not_of(name_letters, 1) == std::string::npos &&
         word.find_first_of("-0123456789") != 1;
}

}  // namespace

std::optional<std::uint64_t> Context::disk_limit() const {
  const Json limit = Json::parse(unwrap(sandbox.inspect())).at("session").at("disk_limit");
  return limit.is_null() ? std::nullopt : std::optional(limit.get<std::uint64_t>());
}

Shell Context::shell() const {
  Shell found = unwrap(sandbox.shell(policy.prefix));
  if (const std::string user = found.options().user; !user.empty()) {
    fail(ErrorCode::conflict, "someone else has started the shell {}, as the user {}",
         quote(policy.prefix), quote(user));
  }
  return found;
}

std::string Context::ask_shell(const std::string& command) const {
  RunResult result = unwrap(shell().run(command, {.timeout = std::chrono::minutes(1)}));
  if (result.status.code != 0 || result.out_omitted != 0) {
    fail(ErrorCode::failed, "the shell did not answer: {}",
         printable(trim(result.err).substr(0, 1000)));
  }
  return std::move(result.out);
}

std::string Context::absolute(const std::string& path) const {
  if (path.empty() || path.find('\0') != std::string::npos) {
    fail(ErrorCode::invalid_argument, "a path cannot be empty, or hold a NUL character");
  }
  if (path.starts_with('/')) {
    return path;
  }
  if (const std::string_view first = cut(path, '/').before; is_tilde_prefix(first)) {
    // The shell leaves it as it is if there is no such user.
    if (const std::string home = ask_shell(fmt::format("command printf %s {}", first));
        home.starts_with('/')) {
      return home == "/" && first != path ? path.substr(first.size())
                                          : home + path.substr(first.size());
    }
    if (first == "~") {
      fail(ErrorCode::not_found, "there is no home directory, since $HOME is no absolute path");
    }
  }
  const std::string directory = unwrap(shell().directory());
  return directory + (directory == "/" ? "" : "/") + path;
}

std::string Context::full_name(const std::string& name) const {
  if (name.empty()) {
    fail(ErrorCode::invalid_argument, "this action needs the argument 'name'");
  }
  return policy.prefix + '-' + name;
}

std::optional<std::string> Context::short_name(const std::string& name) const {
  return name.starts_with(policy.prefix + '-')
             ? std::optional(name.substr(policy.prefix.size() + 1))
             : std::nullopt;
}

std::string describe_exit(const ExitStatus& status) {
  if (status.timed_out) {
    return "timed out, and was killed with all that it started";
  }
  return fmt::format("exit status {}{}", status.code,
                     status.out_of_memory ? "; the sandbox ran out of memory" : "");
}

Parameter timeout_parameter() {
  return {"timeout", "Seconds until it is stopped", Number{1, 86'400, 120}};
}

std::chrono::seconds timeout_in(const Arguments& given) {
  return std::chrono::seconds(given.number("timeout"));
}

}  // namespace hutch::mcp
