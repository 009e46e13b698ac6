#include "images/registry/authorizer.hpp"

#include <algorithm>

#include "base/base64.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "images/registry/answers.hpp"
#include "images/registry/protocol.hpp"

namespace hutch::images {
namespace {

constexpr std::size_t longest_token_answer = 1 << 20;

/// Returns the value of an Authorization header, or an empty string if there is no user name.
std::string basic_header(const std::optional<Credentials>& credentials) {
  return credentials && !credentials->user.empty()
             ? "Basic " + to_base64(credentials->user + ":" + credentials->password)
             : "";
}

HttpRequest token_request(const Challenge& challenge, const std::vector<std::string>& scopes,
                          const std::optional<Credentials>& credentials) {
  std::vector<std::string> parameters;
  if (const std::string service = challenge.parameter("service"); !service.empty()) {
    parameters.push_back("service=" + percent_encode(service));
  }

  HttpRequest request{resolve_url(challenge.parameter("realm"))};
  if (credentials && !credentials->identity_token.empty()) {
    if (!scopes.empty()) {
      parameters.push_back("scope=" + percent_encode(join(scopes, " ")));
    }
    parameters.push_back("refresh_token=" + percent_encode(credentials->identity_token));
    request.form = "grant_type=refresh_token&client_id=hutch&" + join(parameters, "&");
    return request;
  }
  for (const std::string& scope : scopes) {
    parameters.push_back("scope=" + percent_encode(scope));
  }
  request.authorization = basic_header(credentials);
  if (std::string& path = request.url.path; !parameters.empty()) {
    path += (path.find('?') == std::string::npos ? "?" : "&") + join(parameters, "&");
  }
  return request;
}

}  // namespace

std::string Authorizer::current() const {
  const std::lock_guard lock(mutex_);
  return header_;
}

std::optional<HttpResponse> Authorizer::renew(Http& http, const std::string& refused,
                                              HttpResponse refusal) {
  const std::lock_guard lock(mutex_);
  if (header_ != refused) {
    return std::nullopt;  // Another thread was first.
  }
  if (!looked_up_) {
    http.worker().send(CredentialsQuestion{});
    credentials_ = http.worker().expect<CredentialsAnswer>().search;
    looked_up_ = true;
  }
  const std::optional<Credentials>& found = credentials_.found;
  const std::vector<Challenge> offered = parse_challenges(refusal.challenges);
  const auto bearer = std::ranges::find(offered, "bearer", &Challenge::scheme);
  std::string header;
  if (bearer != offered.end()) {
    if (!found || found->registry_token.empty()) {
      return fetch_token(http, *bearer);
    }
    header = "Bearer " + found->registry_token;
  } else if (std::ranges::find(offered, "basic", &Challenge::scheme) != offered.end()) {
    header = basic_header(found);
  }
  if (header.empty() || header == header_) {
    return refusal;
  }
  header_ = header;
  return std::nullopt;
}

std::optional<HttpResponse> Authorizer::fetch_token(Http& http, const Challenge& challenge) {
  std::string body;
  HttpRequest request = token_request(challenge, scopes(), credentials_.found);
  request.on_body = collect_in(body, longest_token_answer, "the token service's answer");
  HttpResponse response = http.send(std::move(request));
  if (!response.succeeded()) {
    return response;
  }
  header_ = "Bearer " + parse_token(body);
  http.worker().send(TokenNote{});
  return std::nullopt;
}

/// A challenge's scope is ignored, so that a token can do no more than the job needs.
std::vector<std::string> Authorizer::scopes() const {
  std::vector<std::string> wanted;
  if (!endpoint_.repository.empty()) {
    const bool pushes = endpoint_.purpose == Endpoint::Purpose::push;
    wanted.push_back(
        fmt::format("repository:{}:pull{}", endpoint_.repository, pushes ? ",push" : ""));
  }
  if (!source_.empty()) {
    wanted.push_back(fmt::format("repository:{}:pull", source_));
  }
  return wanted;
}

std::string Authorizer::advice() const {
  const std::lock_guard lock(mutex_);
  const auto& [found, failure] = credentials_;
  if (!failure.empty()) {
    return "its credentials could not be read: " + failure;
  }
  if (!found) {
    return fmt::format("check the name, or run 'hutch login {}'", endpoint_.registry);
  }
  if (found->source.empty()) {
    return "check the user name and the password";
  }
  return fmt::format("check the name and the credentials from {}, or run 'hutch login {}' again",
                     quote(found->source), endpoint_.registry);
}

}  // namespace hutch::images
