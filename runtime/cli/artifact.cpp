#include <array>

#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/cli/listing.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"

namespace hutch::cli {
namespace {

int artifact_save(CommandLine& line) {
  std::string name;
  line.option("--name", "NAME", name, "The artifact's name (default: the file's)");
  const Words operands = line.parse("ID PATH", 2, 2);
  const Artifact saved = unwrap(find_sandbox(line, operands[0]).save_artifact(operands[1], name));
  print_line(fmt::format("{}@{}", saved.name, saved.version));
  return 0;
}

int artifact_ls(CommandLine& line) {
  Listing listing(line);
  const Words operands = line.parse("[ID]", 0, 1);
  const SessionStore store = open_sessions(line);
  const auto session_id =
      operands.empty() ? std::nullopt : std::optional(unwrap(store.find_session(operands[0])));
  listing.show(
      unwrap(store.artifacts(session_id)),
      {"SESSION", "NAME", "VERSION", "SIZE", "CREATED", "DIGEST"}, [](const Artifact& one) -> Row {
        return {
            one.session_id,          one.name,  std::to_string(one.version), format_size(one.size),
            brief_time(one.created), one.digest};
      });
  return 0;
}

int artifact_get(CommandLine& line) {
  line.footer("Without @N, it is the last version.");
  const Words operands = line.parse("ID NAME[@N] DEST", 3, 3);
  const std::string& wanted = operands[1];
  const std::size_t at = wanted.rfind('@');
  const auto version =
      at == std::string::npos ? std::nullopt : parse_integer<int>(wanted.substr(at + 1));
  const SessionStore store = open_sessions(line);
  unwrap(store.get_artifact(unwrap(store.find_session(operands[0])),
                            version ? wanted.substr(0, at) : wanted, operands[2], version));
  return 0;
}

int artifact_rm(CommandLine& line) {
  const Words operands = line.parse("ID NAME...", 2, CommandLine::any_number);
  const SessionStore store = open_sessions(line);
  const std::string session_id = unwrap(store.find_session(operands[0]));
  return for_each_operand(std::span(operands).subspan(1), [&](const std::string& name) {
    unwrap(store.remove_artifact(session_id, name));
    print_line(name);
  });
}

}  // namespace

std::span<const Verb> artifact_verbs() {
  static constexpr std::array verbs = {
      Verb{"save", "Keep a sandbox's file as the next version of an artifact", artifact_save},
      Verb{"ls", "List the versions of artifacts", artifact_ls},
      Verb{"get", "Copy a version of an artifact out", artifact_get},
      Verb{"rm", "Delete every version of artifacts", artifact_rm}};
  return verbs;
}

}  // namespace hutch::cli
