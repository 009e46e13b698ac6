// Takes the place of download.cpp, login.cpp, pull.cpp and push.cpp in the static build.

#include "base/error.hpp"
#include "images/worker/download.hpp"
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

void push(const Context& /*context*/, const PushJob& /*job*/) {
  fail(ErrorCode::unsupported,
       "the static build has no registry client; 'hutch save' the image, and push it from another "
       "host");
}

void find_remote(const Context& /*context*/, const FindRemoteJob& /*job*/) {
  refuse();
}

DownloadedFile download_url(const std::string& /*url*/, BorrowedFd /*file*/,
                            const JudgeDestination& /*judge*/, Progress& /*progress*/) {
  fail(ErrorCode::unsupported,
       "the static build has no HTTP client; put the file in the context, and COPY it");
}

void check_login(const Context& /*context*/, const CheckLoginJob& /*job*/) {
  refuse();
}

void login(const Context& /*context*/, const LoginJob& /*job*/) {
  refuse();
}

void logout(const Context& /*context*/, const LogoutJob& /*job*/) {
  refuse();
}

}  // namespace hutch::images
