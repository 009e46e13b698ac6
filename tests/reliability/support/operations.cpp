#include "tests/reliability/support/operations.hpp"

#include <algorithm>
#include <ostream>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/remove_tree.hpp"
#include "tests/integration/support/fixture.hpp"

namespace hutch::test {
namespace {

using testing::AnyOf;

std::string in_image(const Scene& scene, const std::string& image, const std::string& path) {
  return name_of(scene.must({"run", "--rm", "--pull", "never", image, "cat", path}));
}

std::string on_host(const std::string& path) {
  return name_of(read_file(current_directory, path));
}

bool has_image(const Scene& scene, const std::string& text) {
  return scene.must({"images", "--json"}).find(text) != std::string::npos;
}

/// The session "box" has "old" in its writable layer and in its workspace, and an upload.
void start_box(const Scene& scene) {
  scene.must({"run", "-d", "--name", "box", "-m", "64m", "--upload", scene / "tree", "base",
              "sleep", "1h"});
  scene.must(
      {"exec", "box", "sh", "-ec", "for to in /file file new; do cp upload/tree/old $to; done"});
}

/// It may have been stopped, but must not stay frozen.
void expect_like_box(const Scene& scene, const std::string& id) {
  EXPECT_TRUE(eventually([&] {
    return scene.must({"ps", "-q", "--filter", "status=paused"}).empty();
  }));
  scene.must({"start", id});
  for (const char* path : {"/file", "file", "upload/tree/old"}) {
    EXPECT_EQ(in_sandbox(scene, id, path), "old") << id << ":" << path;
  }
}

void end_session(const Scene& scene, const std::string& id) {
  scene.must({"workspace", "rm", "-f", id});
}

Words pull(const Scene& scene) {
  return {"pull", scene.remote_name()};
}

void after_pull(const Scene& scene, const Aftermath& aftermath) {
  const std::string id = Scene::remote_image().id();
  EXPECT_TRUE(!aftermath.succeeded || has_image(scene, "team/app"));
  if (has_image(scene, id)) {
    EXPECT_EQ(in_image(scene, id, "/pulled"), "pulled");
  }
  scene.must(pull(scene));
  EXPECT_EQ(in_image(scene, scene.remote_name(), "/pulled"), "pulled");
  scene.must({"rmi", "-f", id});
}

Words run_detached(const Scene& scene) {
  return {"run",  "-d",       "--name",       "job",  "-m",    "64m", "-p",
          "0:80", "--upload", scene / "tree", "base", "sleep", "1h"};
}

void after_run_detached(const Scene& scene, const Aftermath& aftermath) {
  if (aftermath.succeeded || scene.has_sandbox("job")) {
    scene.must({"start", "job"});
  } else {
    scene.must(run_detached(scene));
  }
  EXPECT_EQ(in_sandbox(scene, "job", "upload/tree/new"), "new");
  EXPECT_EQ(in_sandbox(scene, "job", "/base"), "base");
  end_session(scene, "job");
}

Words create(const Scene& scene) {
  return {"create",   "--name",       "job",  "-m",    "64m",
          "--upload", scene / "tree", "base", "sleep", "1h"};
}

void after_create(const Scene& scene, const Aftermath& aftermath) {
  if (!aftermath.succeeded && !scene.has_sandbox("job")) {
    scene.must(create(scene));
  }
  EXPECT_THAT(scene.must({"ps", "--filter", "status=created"}), HasSubstr("job"));
  after_run_detached(scene, {.succeeded = true});
}

Words restart(const Scene& /*scene*/) {
  return {"restart", "-t", "0", "box"};
}

void after_restart(const Scene& scene, const Aftermath& /*aftermath*/) {
  scene.must(restart(scene));
  expect_like_box(scene, "box");
  end_session(scene, "box");
}

Words run_once(const Scene& /*scene*/) {
  return {"run", "--rm", "--name", "job", "-m", "64m", "base", "sh", "-c", "echo done"};
}

void after_run_once(const Scene& scene, const Aftermath& /*aftermath*/) {
  // The sandbox goes on without its client, and may not have ended yet.
  EXPECT_TRUE(eventually([&] { return !scene.has_sandbox("job"); }));
  EXPECT_EQ(scene.must(run_once(scene)), "done");
}

Words copy_in(const Scene& scene) {
  return {"cp", scene / "tree/.", "box:/mnt/agents"};
}

void after_copy_in(const Scene& scene, const Aftermath& aftermath) {
  expect_like_box(scene, "box");
  if (!aftermath.lost_power) {
    EXPECT_THAT(in_sandbox(scene, "box", "new"), AnyOf("new", aftermath.succeeded ? "new" : "old"));
  }
  scene.must(copy_in(scene));
  EXPECT_EQ(in_sandbox(scene, "box", "link"), "new");
  end_session(scene, "box");
}

Words copy_out(const Scene& scene) {
  return {"cp", "box:/mnt/agents/upload/tree/.", scene / "out"};
}

Words prepare_copy_out(const Scene& scene) {
  start_box(scene);
  replace_file(ensure_directory(current_directory, scene / "out", 0755), "new", text_for("old"),
               Durability::cached);
  give_to_user(scene / "out");
  return copy_out(scene);
}

void after_copy_out(const Scene& scene, const Aftermath& aftermath) {
  expect_like_box(scene, "box");
  if (!aftermath.lost_power) {
    EXPECT_THAT(on_host(scene / "out/new"), AnyOf("new", aftermath.succeeded ? "new" : "old"));
  }
  scene.must(copy_out(scene));
  EXPECT_EQ(on_host(scene / "out/link"), "new");
  remove_tree(open_directory(current_directory, scene / "."), "out");
  end_session(scene, "box");
}

Words commit(const Scene& /*scene*/) {
  return {"commit", "box", "committed"};
}

void after_commit(const Scene& scene, const Aftermath& aftermath) {
  expect_like_box(scene, "box");
  if (aftermath.succeeded || has_image(scene, "committed")) {
    EXPECT_EQ(in_image(scene, "committed", "/file"), "old");
  }
  scene.must(commit(scene));
  EXPECT_EQ(in_image(scene, "committed", "/file"), "old");
  end_session(scene, "box");
  scene.must({"rmi", "committed"});
  scene.must({"prune"});  // The first commit's image has lost its name, or never got it.
}

Words build(const Scene& scene) {
  return {"build", "-q", "-t", "built", "-f", scene / "Dockerfile", scene / "tree"};
}

void expect_built(const Scene& scene) {
  for (const char* path : {"/copied", "/made"}) {
    EXPECT_EQ(in_image(scene, "built", path), "new") << path;
  }
}

void after_build(const Scene& scene, const Aftermath& aftermath) {
  if (aftermath.succeeded || has_image(scene, "built")) {
    expect_built(scene);
  }
  // Whatever the cache has kept must be right.
  scene.must(build(scene));
  expect_built(scene);
  scene.must({"save", "-o", "/dev/null", "built"});
  EXPECT_TRUE(eventually([&] { return scene.must({"ps", "-aq"}).empty(); }));
  scene.must({"rmi", "built"});
  scene.must({"prune"});
  scene.must({"builder", "prune", "-f"});
}

Words fork(const Scene& /*scene*/) {
  return {"fork", "box", "job"};
}

void after_fork(const Scene& scene, const Aftermath& aftermath) {
  expect_like_box(scene, "box");
  if (!aftermath.succeeded && !scene.has_sandbox("job")) {
    scene.must(fork(scene));
  }
  if (!aftermath.lost_power) {
    expect_like_box(scene, "job");
  }
  end_session(scene, "job");
  end_session(scene, "box");
}

Words remove(const Scene& /*scene*/) {
  return {"rm", "-f", "box"};
}

void after_remove(const Scene& scene, const Aftermath& aftermath) {
  if (scene.has_sandbox("box")) {
    EXPECT_TRUE(!aftermath.succeeded || aftermath.lost_power);
    scene.must({"stop", "-t", "0", "box"});  // The supervisor may be in the middle of that.
    expect_like_box(scene, "box");
  }
  scene.must(remove(scene));
  EXPECT_EQ(name_of(scene.must({"run", "--rm", "--name", "box", "base", "cat", "file"})), "old");
  end_session(scene, "box");
}

template <Words (*Arguments)(const Scene&)>
Words with_box(const Scene& scene) {
  start_box(scene);
  return Arguments(scene);
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Operation& operation) {
  return stream << operation.name;
}

std::vector<Operation> operations_on_a_sandbox() {
  return {{"copy_in", with_box<copy_in>, after_copy_in},
          {"copy_out", prepare_copy_out, after_copy_out},
          {"commit", with_box<commit>, after_commit},
          {"fork", with_box<fork>, after_fork},
          {"remove", with_box<remove>, after_remove}};
}

std::vector<Operation> launches() {
  return {{"run", run_detached, after_run_detached}, {"run_rm", run_once, after_run_once}};
}

std::vector<Operation> operations() {
  std::vector<Operation> all = {{"pull", pull, after_pull},
                                {"build", build, after_build},
                                {"create", create, after_create},
                                {"restart", with_box<restart>, after_restart}};
  std::ranges::copy(launches(), std::back_inserter(all));
  std::ranges::copy(operations_on_a_sandbox(), std::back_inserter(all));
  std::ranges::copy(service_operations(), std::back_inserter(all));
  return all;
}

void clear_away(const Scene& scene) {
  for (const char* id : {"job", "box"}) {
    scene.must({"rm", "-f", id});
    EXPECT_THAT(scene.hutch({"workspace", "rm", id}), AnyOf(Succeeds(), Fails(125, "no session")));
  }
  for (const std::string& image : Words{"built", "committed", scene.remote_name()}) {
    (void)scene.hutch({"rmi", image});
  }
  scene.must({"prune"});
  scene.must({"builder", "prune", "-f"});
  scene.must({"network", "prune", "-f"});
  scene.must({"volume", "prune", "-af"});
  remove_tree(open_directory(current_directory, scene / "."), "out");
}

std::vector<Step> rehearse(const Scene& scene, const Operation& operation) {
  const Words command = scene.command(operation.prepare(scene));
  std::vector<Step> steps;
  const auto note = [&](const Step& step) {
    steps.push_back(step);
    return true;
  };
  EXPECT_THAT(run_stepwise(command, scene.supervisor(), note), Succeeds());
  operation.recover(scene, {.succeeded = true});
  scene.take_inventory();
  return steps;
}

}  // namespace hutch::test
