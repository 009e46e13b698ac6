#pragma once

#include <string>

#include "netns/gateway/http/head.hpp"
#include "netns/gateway/http/replacer.hpp"
#include "netns/policy/secret.hpp"

// What is done to the head of a request on its way out.
namespace hutch::netns::http {

/// Where a connection leads. The path is not used.
using Site = Url;

/// Throws `Denial` if it asks for another site. Leaves it with one Host, and a target that is a
/// path.
void bind_to_site(const Site& site, Head& request);

/// Takes out any offer to switch protocols that is not for a WebSocket. True if one remains.
bool keep_only_websocket_upgrade(Head& request);

/// Masks a value as it is, and as it is in the credentials of basic authentication.
void add_masks(const std::string& value, const std::string& stand_in, Replacements& masks);

/// Puts the values into its fields, and adds to `masks` each form in which it wrote one. Returns
/// what to replace in the body.
Replacements insert_secrets(const Site& site, const Secrets& secrets, Head& request,
                            Replacements& masks);

}  // namespace hutch::netns::http
