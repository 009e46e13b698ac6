#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.hpp"
#include "hutch/images.hpp"
#include "runtime/docker/request.hpp"
#include "runtime/docker/response.hpp"

// What the endpoints for images and builds share.
namespace hutch::docker {

/// Throws Docker's "No such image".
ImageInfo find_image(const ImageStore& store, const std::string& image);

/// Whether the name is a repository alone, which Docker may take for all of its tags.
bool lacks_tag(const std::string& name);
/// `tag` may be a digest, and replaces one in `repository`. Both may be empty.
std::string join_image_name(const std::string& repository, const std::string& tag);

/// Takes Docker's AuthConfig.
RegistryCredentials read_auth_config(const Json& config);
// As in Docker, a malformed header counts as none, since clients put all sorts of things in it.
/// Gives the credentials of X-Registry-Auth to the registry of `image` alone.
RegistryOptions read_registry_auth(const Request& request, const std::string& image);
std::map<std::string, RegistryCredentials> read_registry_config(const Request& request);

/// Returns the Dockerfile's instructions in the parameters "changes", one for each line.
std::vector<std::string> read_changes(const Request& request);
/// Takes the body of POST /commit.
CommitOptions read_commit_config(const Json& body);

/// The line that ends a stream of progress after a failure.
Json error_line(const std::string& message);
/// Runs `work`. What it throws is an HTTP error before the stream has begun, and its last line
/// after.
void stream_progress(Response& response, const std::function<void()>& work);

}  // namespace hutch::docker
