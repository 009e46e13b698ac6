#include "runtime/docker/routes.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hutch::docker {
namespace {

void answer_ping(Call& call) {
  // That is the builder behind /build. Clients that are told 2 would speak BuildKit's gRPC.
  call.response.add_header("Builder-Version", "1");
  call.response.add_header("Swarm", "inactive");
  call.response.add_header("Cache-Control", "no-cache, no-store, must-revalidate");
  call.response.send(200, "text/plain; charset=utf-8", "OK");
}

Routes ping_routes() {
  static constexpr std::array routes = {Route{"GET", "/_ping", answer_ping},
                                        Route{"HEAD", "/_ping", answer_ping}};
  return routes;
}

constexpr std::array route_tables = {archive_routes,   build_routes,  container_report_routes,
                                     container_routes, exec_routes,   image_routes,
                                     network_routes,   ping_routes,   registry_routes,
                                     stream_routes,    system_routes, volume_routes};

/// Returns what "{}" stands for, if the path matches.
std::optional<std::string_view> match_path(std::string_view pattern, std::string_view path) {
  const std::size_t gap = pattern.find("{}");
  if (gap == std::string_view::npos) {
    return path == pattern ? std::optional(std::string_view()) : std::nullopt;
  }
  const std::string_view before = pattern.substr(0, gap);
  const std::string_view after = pattern.substr(gap + 2);
  if (path.size() <= before.size() + after.size() || !path.starts_with(before) ||
      !path.ends_with(after)) {
    return std::nullopt;
  }
  return path.substr(before.size(), path.size() - before.size() - after.size());
}

void check_version(ApiVersion version) {
  // Clients find the version to fall back on in these texts.
  if (version > newest_version) {
    fail(ErrorCode::invalid_argument,
         "client version {} is too new. Maximum supported API version is {}", version.text(),
         newest_version.text());
  }
  if (version < oldest_version) {
    fail(ErrorCode::invalid_argument,
         "client version {} is too old. Minimum supported API version is {}", version.text(),
         oldest_version.text());
  }
}

[[noreturn]] void refuse_path(std::string_view path) {
  constexpr auto missing = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"swarm,nodes,services,tasks,secrets,configs", "Hutch runs on one host, and has no swarm"},
       // `docker inspect` tries plugins too, and goes on only if it finds the words "not
       // supported".
       {"plugins", "plugins are not supported, since Hutch has no daemon"},
       {"session,grpc", "Hutch does not speak BuildKit's protocol; set DOCKER_BUILDKIT=0"}});
  const std::string_view group = cut(cut(path, '/').after.value_or(""), '/').before;
  for (const auto& [groups, reason] : missing) {
    if (std::ranges::count(split(groups, ','), group) > 0) {
      fail(ErrorCode::unsupported, "{}", reason);
    }
  }
  fail(ErrorCode::not_found, "page not found");
}

}  // namespace

void dispatch(const Engine& engine, Request& request, Response& response) {
  check_version(request.version());
  const Route* best = nullptr;
  Call call{engine, request, response};
  for (const auto table : route_tables) {
    for (const Route& route : table()) {
      const auto name =
          route.method == request.method() ? match_path(route.path, request.path()) : std::nullopt;
      if (name && (best == nullptr || route.path.size() > best->path.size())) {
        best = &route;
        call.name = *name;
      }
    }
  }
  if (best == nullptr) {
    refuse_path(request.path());
  }
  best->handle(call);
}

}  // namespace hutch::docker
