#include "tests/integration/support/fixture.hpp"
#include "tests/reliability/support/operations.hpp"

namespace hutch::test {
namespace {

/// `kind` is "network" or "volume".
bool has(const Scene& scene, const std::string& kind, const std::string& name) {
  return !scene.must({kind, "ls", "-q", "--filter", "name=" + name}).empty();
}

void start(const Scene& scene, const std::string& name, const Words& flags) {
  scene.must(Words{"run", "-d", "--name", name} + flags + Words{"base", "sleep", "1h"});
}

void expect_reached(const Scene& scene, const std::string& from, const std::string& to) {
  EXPECT_THAT(scene.hutch({"exec", from, "busybox", "ping", "-c", "1", "-W", "60", to}),
              Succeeds());
}

/// Removing the network must work, so no member may be left on it.
void remove_members(const Scene& scene) {
  scene.must({"rm", "-fv", "job", "box"});
  scene.must({"network", "rm", "shared"});
}

Words create_network(const Scene& /*scene*/) {
  return {"network", "create", "--internal", "--subnet", "10.9.0.0/24", "shared"};
}

void after_create_network(const Scene& scene, const Aftermath& aftermath) {
  if (!aftermath.succeeded && !has(scene, "network", "shared")) {
    scene.must(create_network(scene));
  }
  start(scene, "box", {"--network", "shared", "--ip", "10.9.0.9"});
  remove_members(scene);
}

void start_peer(const Scene& scene) {
  scene.must(create_network(scene));
  start(scene, "box", {"--network", "shared"});
}

Words run_service(const Scene& /*scene*/) {
  return {"run",          "-d",        "--name",       "job",  "--network", "shared",    "--ip",
          "10.9.0.9",     "-v",        "kept:/data",   "-v",   "/scratch",  "--restart", "always",
          "--health-cmd", "cat /base", "--init=false", "base", "sleep",     "1h"};
}

Words prepare_service(const Scene& scene) {
  start_peer(scene);
  return run_service(scene);
}

void after_run_service(const Scene& scene, const Aftermath& aftermath) {
  scene.must({"start", "box"});
  // If its first process was killed, a restart by its policy may be under way.
  scene.must(aftermath.succeeded || scene.has_sandbox("job") ? Words{"restart", "-t", "0", "job"}
                                                             : run_service(scene));
  EXPECT_EQ(in_sandbox(scene, "job", "/data/seed"), "seed");
  expect_reached(scene, "box", "job");
  remove_members(scene);
  scene.must({"volume", "rm", "kept"});
  scene.must({"volume", "prune", "-f"});  // A sandbox that never came to be may have left one.
}

Words connect_job(const Scene& /*scene*/) {
  return {"network", "connect", "--alias", "other", "shared", "job"};
}

Words prepare_connect(const Scene& scene) {
  start_peer(scene);
  start(scene, "job", {});
  return connect_job(scene);
}

void after_connect(const Scene& scene, const Aftermath& aftermath) {
  scene.must({"start", "box", "job"});
  // The supervisor of a client that was killed may still be at it.
  const OutcomeMatcher is_member = Fails(125, "already on the network");
  EXPECT_THAT(scene.hutch(connect_job(scene)),
              aftermath.succeeded ? is_member : testing::AnyOf(is_member, Succeeds()));
  expect_reached(scene, "box", "other");
  remove_members(scene);
}

Words read_volume() {
  return {"run", "--rm", "-v", "kept:/data", "base", "cat", "/data/seed"};
}

Words remove_volume(const Scene& scene) {
  scene.must(read_volume());
  return {"volume", "rm", "kept"};
}

/// One that is gone is filled again, and one that is half deleted would not be.
void after_remove_volume(const Scene& scene, const Aftermath& aftermath) {
  EXPECT_TRUE(!aftermath.succeeded || aftermath.lost_power || !has(scene, "volume", "kept"));
  EXPECT_EQ(name_of(scene.must(read_volume())), "seed");
  scene.must({"volume", "rm", "kept"});
}

Words rename_box(const Scene& scene) {
  start(scene, "box", {});
  return {"rename", "box", "job"};
}

void after_rename(const Scene& scene, const Aftermath& aftermath) {
  EXPECT_NE(scene.has_sandbox("box"), scene.has_sandbox("job"));
  if (!aftermath.succeeded && scene.has_sandbox("box")) {
    scene.must({"rename", "box", "job"});
  }
  scene.must({"start", "job"});
  start(scene, "box", {});
  scene.must({"rm", "-f", "job", "box"});
}

}  // namespace

std::vector<Operation> service_operations() {
  return {{"create_network", create_network, after_create_network},
          {"run_service", prepare_service, after_run_service},
          {"connect", prepare_connect, after_connect},
          {"remove_volume", remove_volume, after_remove_volume},
          {"rename", rename_box, after_rename}};
}

}  // namespace hutch::test
