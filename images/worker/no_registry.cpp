// Takes the place of pull.cpp and login.cpp in the static build.

#include "base/error.hpp"
#include "images/worker/handlers.hpp"

namespace hutch::images {
namespace {

[[noreturn]] void refuse() {
  fail(ErrorCode::unsupported,
       "the static build has no registry client; 'hutch save' the image on another host, and "
       "'hutch load' it here");
}

}  // namespace

NamedImage pull(const Context& /*context*/, const PullJob& /*job*/) {
  refuse();
}

void login(const Context& /*context*/, const LoginJob& /*job*/) {
  refuse();
}

void logout(const Context& /*context*/, const LogoutJob& /*job*/) {
  refuse();
}

}  // namespace hutch::images
