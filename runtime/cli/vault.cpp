#include <unistd.h>

#include "base/error.hpp"
#include "base/io.hpp"
#include "base/saved_text.hpp"
#include "base/text.hpp"
#include "runtime/cli/listing.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/prompt.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"

namespace hutch::cli {
namespace {

VaultStore open_vaults(const CommandLine& line) {
  return unwrap(VaultStore::open(line.global().root));
}

std::string read_value() {
  if (::isatty(STDIN_FILENO) == 1) {
    return ask_secret("Value: ");
  }
  // What `echo` or an editor adds is no part of a secret.
  std::string value = decode_saved_text(read_all(standard_input, 1 << 20));
  if (value.ends_with('\n')) {
    value.erase(value.size() - (value.ends_with("\r\n") ? 2 : 1));
  }
  return value;
}

int vault_set(CommandLine& line) {
  SecretScope scope;
  line.option("--host", "HOST[:PORT]", scope.hosts,
              "Replace the placeholder in HTTPS to this name or *.name; with http://, in HTTP too");
  Words parts;
  line.option("--in", "PART", parts, "Where in a request: headers (default), body, both or query");
  line.option("--url", "URL", scope.urls, "Send it as a bearer token to this URL and all below it");
  line.flag("--for-proxy", scope.for_proxy, "It is a proxy's credential, which no sandbox sees");
  line.footer("The value comes from stdin. Without flags, a secret that exists gets a new value.");
  // Any more operands are refused here, where the error need not repeat them.
  const Words operands = line.parse("VAULT VARIABLE", 2, CommandLine::any_number);
  if (operands.size() > 2) {
    fail(ErrorCode::invalid_argument, "give the value on stdin, where no other user can see it");
  }
  scope.location = join(parts, ",");
  unwrap(open_vaults(line).set(operands[0], operands[1], read_value(), scope));
  return 0;
}

int vault_ls(CommandLine& line) {
  Listing listing(line);
  line.parse();
  listing.show(unwrap(open_vaults(line).list()), {"VAULT", "VARIABLE", "HOSTS", "IN", "BEARER FOR"},
               [](const SecretInfo& secret) -> Row {
                 const SecretScope& scope = secret.scope;
                 return {secret.vault, secret.name,
                         scope.for_proxy ? "(a proxy)" : join(scope.hosts, ","), scope.location,
                         join(scope.urls, ",")};
               });
  return 0;
}

int vault_rm(CommandLine& line) {
  const Words operands = line.parse("VAULT [VARIABLE]", 1, 2);
  unwrap(open_vaults(line).remove(operands[0],
                                  operands.size() > 1 ? std::optional(operands[1]) : std::nullopt));
  return 0;
}

}  // namespace

std::span<const Verb> vault_verbs() {
  static const std::initializer_list<Verb> verbs = {
      {"set", "Store a secret, or give it a new value", vault_set},
      {"ls", "List secrets, without their values", vault_ls},
      {"rm", "Remove a secret, or a whole vault", vault_rm}};
  return verbs;
}

}  // namespace hutch::cli
