#include "base/error.hpp"
#include "base/variable.hpp"
#include "images/registry/credentials.hpp"
#include "images/registry/registry.hpp"
#include "images/worker/handlers.hpp"

namespace hutch::images {

void login(const Context& context, const LoginJob& job) {
  if (job.user.empty() || job.password.empty() || job.user.find(':') != std::string::npos) {
    fail(ErrorCode::invalid_argument, "it takes a user name without a colon, and a password");
  }
  const Credentials credentials{{job.user, job.password}};
  const Endpoint endpoint = make_endpoint(job.registry, "", job.options);
  const Registry registry(endpoint, context.progress,
                          [&] { return CredentialSearch{credentials}; });
  Registry::Session(registry).check_access();

  if (const auto file = store_credentials(job.options.auth_file, job.registry, credentials)) {
    context.warnings.add("password",
                         fmt::format("the password is in {}, unencrypted; to avoid that, name a "
                                     "credential helper there as credsStore",
                                     quote(*file)));
  }
  if (!variable(auth_variable).empty()) {
    const auto first = find_credentials(std::string(), job.registry, "").found;
    if (first && first->source == auth_variable) {
      context.warnings.add(
          "variable", fmt::format("{} has credentials for it too, and comes first", auth_variable));
    }
  }
}

void check_login(const Context& context, const CheckLoginJob& job) {
  const RegistryCredentials& given = job.options.credentials.at(job.registry);
  if (given.user.empty() && given.identity_token.empty() && given.registry_token.empty()) {
    throw Error(ErrorCode::invalid_argument, "it takes a user name or a token", EKEYREJECTED);
  }
  const Registry registry(make_endpoint(job.registry, "", job.options), context.progress,
                          [&] { return find_credentials(job.options, job.registry, ""); });
  Registry::Session(registry).check_access();
}

void logout(const Context& context, const LogoutJob& job) {
  const bool erased = erase_credentials(job.options.auth_file, job.registry);
  if (const auto others = find_credentials(job.options.auth_file, job.registry, "").found) {
    context.warnings.add(
        "logout",
        fmt::format("{} has credentials for it too; {} to remove them", quote(others->source),
                    others->source == auth_variable ? "unset that" : "pass that as --authfile"));
  } else if (!erased) {
    context.warnings.add("logout", "there were no credentials for " + job.registry);
  }
}

}  // namespace hutch::images
