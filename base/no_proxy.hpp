#pragma once

#include <cstdint>
#include <string_view>

namespace hutch {

/// Returns true if the value of the variable `no_proxy` exempts a server from the proxy. `host` is
/// a name or an address; an IPv6 one may be in brackets. No name is resolved.
///
/// Entries are separated by commas or spaces, and one that is malformed matches nothing. They take
/// every form that Go or curl documents:
///
///   *                         all servers
///   corp.test  .corp.test     that name and all below it
///   *.corp.test               only those below it
///   10.0.0.1  ::1  [::1]      that address
///   10.0.0.0/8  fd00::/8      that range
///   corp.test:80  [::1]:80    a name or an address, at that port only
bool bypasses_proxy(std::string_view no_proxy, std::string_view host, std::uint16_t port);

}  // namespace hutch
