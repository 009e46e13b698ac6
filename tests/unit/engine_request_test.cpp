#include <gmock/gmock.h>

#include "runtime/docker/container_config.hpp"
#include "runtime/docker/request.hpp"

namespace hutch::docker {
namespace {

using testing::ElementsAre;

Request request_for(std::string_view target) {
  return {"GET", target, {{"X-Name", "value"}}, [] { return std::string_view(); }};
}

SandboxConfig config_from(std::string_view fields) {
  const StoreLookups lookups{[](const std::string& network) { return network; }};
  Json body = parse_json(fields);
  body["Image"] = "image";
  return read_new_container(body, lookups).config;
}

TEST(EngineRequest, SplitsTheTarget) {
  const Request request = request_for("/v1.41/images/a%2Fb+c/json?t=x+y&t=%26&all=False&n=&k");
  EXPECT_EQ(request.version(), (ApiVersion{1, 41}));
  EXPECT_EQ(request.path(), "/images/a/b+c/json");
  EXPECT_THAT(request.texts("t"), ElementsAre("x y", "&"));
  EXPECT_FALSE(request.flag("all", true));
  EXPECT_TRUE(request.flag("k", true));
  EXPECT_EQ(request.integer("n"), std::nullopt);
  EXPECT_EQ(request.header("x-name"), "value");
  EXPECT_EQ(request_for("/volumes/v1.2/x").path(), "/volumes/v1.2/x");
}

TEST(EngineRequest, TakesBothFormsOfFilters) {
  const auto labels = [](const std::string& filters) {
    return request_for("/?filters=" + filters).filters(view::Filters({"label"})).values("label");
  };
  EXPECT_THAT(labels(R"({"label":["a=b","c"]})"), ElementsAre("a=b", "c"));
  EXPECT_THAT(labels(R"({"label":{"a=b":true}})"), ElementsAre("a=b"));
  EXPECT_THAT(labels("null"), ElementsAre());
  for (const char* wrong : {"[]", "{", R"({"label":"a"})", R"({"label=a":["b"]})"}) {
    EXPECT_THROW(labels(wrong), Error) << wrong;
  }
}

TEST(EngineConfig, KeysHaveAnyCaseAndZerosAskForNothing) {
  const SandboxConfig config = config_from(R"({"hostconfig": {"MEMORY": 7000000, "Memory": 0,
      "Links": null, "CpuPercent": 0, "Unknown": {"a": [0, ""]}}})");
  EXPECT_EQ(config.mem_limit, "7000000");
  EXPECT_EQ(config.cpus, std::nullopt);
  EXPECT_THROW(config_from(R"({"HostConfig": {"memory": 1, "Memory": 2}})"), Error);
  EXPECT_THROW(config_from(R"({"HostConfig": {"Memory": 18446744073709551615}})"), Error);
}

TEST(EngineConfig, Networks) {
  EXPECT_THAT(config_from("{}").networks, ElementsAre("bridge"));
  EXPECT_THAT(config_from(R"({"NetworkingConfig": {"EndpointsConfig": {"a": {"Aliases": ["x"]}}}})")
                  .networks,
              ElementsAre("name=a,alias=x"));
  EXPECT_THAT(
      config_from(R"({"Labels": {"hutch.allow-host": ""}, "HostConfig": {"NetworkMode": "a"},
      "NetworkingConfig": {"EndpointsConfig": {"bridge": {}}}})")
          .networks,
      ElementsAre("a", "limited"));
  EXPECT_THROW(
      config_from(R"({"NetworkingConfig": {"EndpointsConfig": {"a": {"Aliases": ["x,name=b"]}}}})"),
      Error);
}

TEST(EngineConfig, Ports) {
  EXPECT_THAT(config_from(R"({"HostConfig": {"PortBindings": {"53/udp": [{"HostIp": "::1"}],
      "80/tcp": [{"HostPort": "8000-8010"}, {}], "81": []}}})")
                  .ports,
              ElementsAre("[::1]::53/udp", "8000-8010:80/tcp", ":80/tcp", "81"));
}

}  // namespace
}  // namespace hutch::docker
