#include "base/error.hpp"
#include "images/registry/client.hpp"
#include "images/registry/credentials.hpp"
#include "images/worker/handlers.hpp"

namespace hutch::images {

void login(const Context& context, const LoginJob& job) {
  if (job.user.empty() || job.password.empty() || job.user.find(':') != std::string::npos) {
    fail(ErrorCode::invalid_argument, "it takes a user name without a colon, and a password");
  }
  const Credentials credentials{job.user, job.password};
  const Endpoint endpoint = make_endpoint(job.registry, "", job.options);
  Http http(endpoint);
  const auto tell = [&](std::string_view line) { context.progress.say(line); };
  RegistryClient(endpoint, tell, credentials).check_access(http);

  if (const auto file = store_credentials(job.options.auth_file, job.registry, credentials)) {
    context.warnings.add("password",
                         fmt::format("the password is in {}, unencrypted; to avoid that, name a "
                                     "credential helper there as credsStore",
                                     quote(*file)));
  }
}

void logout(const Context& context, const LogoutJob& job) {
  const bool erased = erase_credentials(job.options.auth_file, job.registry);
  if (const auto others = find_credentials(job.options.auth_file, job.registry, "")) {
    context.warnings.add("logout", fmt::format("{} has credentials for it too; pass that as "
                                               "--authfile to remove them",
                                               quote(others->source)));
  } else if (!erased) {
    context.warnings.add("logout", "there were no credentials for " + job.registry);
  }
}

}  // namespace hutch::images
