#include "tests/reliability/support/scene.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "tests/images/support/fixture.hpp"
#include "tests/integration/support/fixture.hpp"

namespace hutch::test {
namespace {

/// With few files, since each is a step of a pull.
std::string base_layer() {
  Layer layer;
  layer.directory("bin").file("bin/busybox", read_file(current_directory, "/bin/busybox"), 0755);
  for (const std::string applet : {"cat", "cp", "sh", "sleep"}) {
    layer.symlink("bin/" + applet, "busybox");
  }
  layer.directory("data").file("data/seed", text_for("seed"));
  return layer.file("base", text_for("base")).tar();
}

/// The id of the user who runs Hutch, under `scripts/as-user beside`. Otherwise null.
const char* rootless_user() {
  return std::getenv("HUTCH_TEST_USER_ID");
}

}  // namespace

Words as_user() {
  const char* id = rootless_user();
  return id != nullptr ? Words{"setpriv", "--reuid", id, "--regid", id, "--clear-groups"} : Words();
}

void give_to_user(const std::string& path) {
  if (const char* id = rootless_user()) {
    must_run({"chown", "-hR", fmt::format("{0}:{0}", id), path});
  }
}

std::string text_for(const std::string& name) {
  return name + "\n" + std::string(300'000, name.at(0)) + name;
}

std::string name_of(const std::string& text) {
  const std::string name = text.substr(0, std::min(text.find('\n'), std::size_t{20}));
  return !name.empty() && text == text_for(name)
             ? name
             : fmt::format("damaged, with {} bytes", text.size());
}

std::string in_sandbox(const Scene& scene, const std::string& id, const std::string& path) {
  return name_of(scene.must({"exec", id, "cat", path}));
}

const TestImage& Scene::remote_image() {
  static const TestImage image = TestImage::of(
      {base_layer(), Layer().directory("etc").file("pulled", text_for("pulled")).tar()});
  return image;
}

Scene::Scene(std::string directory) : directory_(std::move(directory)) {
  hide_registry_settings(home_);
  give_to_user(home_.path());
}

Scene::~Scene() {
  EXPECT_NO_THROW(for (const std::string& id
                       : lines(hutch({"ps", "-aq"}).out)) {
    must({"rm", "-f", id});
  });
}

void Scene::furnish() const {
  const Fd tree = ensure_directory(current_directory, *this / "tree", 0755);
  for (const char* name : {"new", "old"}) {
    replace_file(tree, name, text_for(name), Durability::cached);
  }
  check(::symlinkat("new", tree.get(), "link"), "create a link");
  replace_file(open_directory(current_directory, directory_), "Dockerfile",
               "FROM base\nCOPY new /copied\nRUN cp /copied /made\n", Durability::cached);

  const TempDir layouts;
  const std::string base =
      TestImage::of({base_layer()}).write_layout(layouts, "base", "base:latest");
  give_to_user(layouts.path());
  give_to_user(directory_);
  must({"load", "-i", base});
  must({"run", "--name", "keeper", "--upload", *this / "tree", "base", "cp", "/base", "kept"});
  must({"artifact", "save", "keeper", "kept"});
  must({"rm", "keeper"});
  // These make directories that stay.
  must({"prune"});
  must({"builder", "prune", "-f"});
  must({"network", "prune", "-f"});
  must({"volume", "prune", "-f"});
}

void Scene::sync() const {
  check(::syncfs(open_directory(current_directory, directory_).get()), "sync the scene");
}

std::string Scene::operator/(const std::string& name) const {
  return directory_ + "/" + name;
}

Words Scene::command(const Words& arguments) const {
  return as_user() + Words{built_file("bin/hutch"), "--root", root()} + arguments;
}

bool Scene::has_sandbox(const std::string& name) const {
  return !must({"ps", "-aq", "--filter", "name=" + name}).empty();
}

std::optional<pid_t> Scene::supervisor() const {
  const JsonValue running(must({"ps", "--json"}));
  if (running.size() == 0) {
    return std::nullopt;
  }
  return static_cast<pid_t>(running.integer("/0/state/supervisor_pid"));
}

Words Scene::inventory() const {
  Words found;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(root())) {
    const std::string path = entry.path();
    if (path.starts_with(root() + "/events")) {
      continue;  // Every command adds to the journal.
    }
    const struct stat status = try_status_of(current_directory, path).value();
    const std::string content = S_ISREG(status.st_mode)   ? read_file(current_directory, path)
                                : S_ISLNK(status.st_mode) ? read_link(current_directory, path)
                                                          : "";
    // A digest would take most of a trial's time.
    found.push_back(fmt::format("{} {:o} {}:{} {:x}", path, status.st_mode, status.st_uid,
                                status.st_gid, std::hash<std::string>()(content)));
  }
  std::ranges::sort(found);
  return found;
}

void Scene::take_inventory() const {
  replace_file(open_directory(current_directory, directory_), "inventory", join(inventory(), "\n"),
               Durability::synced);
}

Words Scene::changes() const {
  const Words before = lines(read_file(current_directory, *this / "inventory"));
  Words changed;
  std::ranges::set_symmetric_difference(before, inventory(), std::back_inserter(changed));
  return changed;
}

}  // namespace hutch::test
