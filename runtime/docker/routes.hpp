#pragma once

#include <span>
#include <string>
#include <string_view>

#include "runtime/docker/engine.hpp"
#include "runtime/docker/request.hpp"
#include "runtime/docker/response.hpp"

namespace hutch::docker {

struct Call {
  const Engine& engine;
  Request& request;
  Response& response;
  /// What the route's "{}" stands for. It may have slashes, as an image's name does.
  std::string name;
};

/// A handler runs on its connection's thread, and may block. What it throws is sent in Docker's
/// error body, with the status of `http_status_of`. If the client hangs up, the library's long
/// calls fail as they do in an `InterruptScope`, and until then their waits do not wake up.
struct Route {
  std::string_view method;
  /// As in "/containers/{}/start". It has at most one "{}". Of the routes that match, the one with
  /// the longest path is taken.
  std::string_view path;
  void (*handle)(Call& call);
};

using Routes = std::span<const Route>;

/// Finds the request's route and runs it. Throws what that throws.
void dispatch(const Engine& engine, Request& request, Response& response);

// routes.cpp lists these.

Routes archive_routes();
Routes build_routes();
Routes container_report_routes();
Routes container_routes();
Routes exec_routes();
Routes image_routes();
Routes network_routes();
Routes registry_routes();
Routes stream_routes();
Routes system_routes();
Routes volume_routes();

}  // namespace hutch::docker
