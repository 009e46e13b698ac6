#include <algorithm>

#include "base/io.hpp"
#include "base/text.hpp"
#include "runtime/docker/container_config.hpp"
#include "runtime/docker/http_connection.hpp"
#include "runtime/docker/image_requests.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace hutch::fuzz {
namespace {

void check_new_container(const Json& body) {
  const docker::StoreLookups lookups{[](const std::string& network) { return network; },
                                     [](const std::string&) { return std::vector<std::string>(); }};
  const SandboxConfig config = docker::read_new_container(body, lookups).config;
  docker::JsonObject host = docker::JsonObject(body).object("HostConfig");
  require(config.mem_limit.has_value() == (host.integer("Memory") != 0), "a limit is kept");
  require(config.privileged == host.flag("Privileged"), "only that field gives privileges");
  require(!config.labels.contains("hutch.allow-host") ||
              std::ranges::count(config.networks, "bridge") == 0,
          "an allow-list replaces the default network");
}

/// The input is all that a client sends on a connection.
void check_engine_request(std::string_view bytes) {
  const Fd stream = make_memory_file("request", bytes);
  docker::HttpConnection connection(stream);
  std::optional<docker::Request> request;
  if (!accepts([&] { request = connection.read_request(); }) || !request) {
    return;
  }
  require(is_utf8(request->path()) && request->path().find('\0') == std::string::npos,
          "a path is text");
  for (const auto& parameter : request->query()) {
    accepts([&] { (void)request->flag(parameter.first); });
    accepts([&] { (void)request->integer(parameter.first); });
    accepts([&] { (void)request->time(parameter.first); });
  }
  accepts([&] { (void)request->filters(view::Filters({"label", "label!", "until"})).for_prune(); });
  (void)docker::read_registry_config(*request);
  (void)docker::read_changes(*request);
  accepts([&] { (void)docker::join_image_name(request->text("repo"), request->text("tag")); });
  Json body;
  // Most changes to a body would only make its length wrong, so it may also follow the request.
  const std::string_view last_line = bytes.substr(bytes.rfind('\n') + 1);
  if (accepts([&] { body = request->json(); }) &&
      (!body.empty() || accepts([&] { body = docker::parse_client_json(last_line); }))) {
    accepts([&] { check_new_container(body); });
    accepts([&] { (void)docker::read_container_update(body); });
    accepts([&] { (void)docker::read_commit_config(body); });
    accepts([&] { (void)docker::read_auth_config(body); });
  }
}

}  // namespace
}  // namespace hutch::fuzz

HUTCH_FUZZ(hutch::fuzz::check_engine_request)
