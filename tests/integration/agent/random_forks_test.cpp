#include <algorithm>
#include <map>
#include <random>

#include <fmt/core.h>

#include "base/path.hpp"
#include "tests/integration/agent/large_snapshots.hpp"

namespace hutch::test {
namespace {

/// Does random things to sandboxes, and the same to plain copies in the sandbox "model".
class LayersAgainstCopies : public LargeSnapshots {
 protected:
  void SetUp() override {
    REQUIRE_ROOT();
    load_variant(store, "tree", {{"srv/a/a/a"}, {"srv/a/b"}, {"srv/b/a/b/c"}, {"srv/c"}});
    store.must(Words{"run", "-d", "--name", "model", "tree"} + idle);
    store.must(Words{"run", "-d", "--agent", "--name", "s0", "tree"} + idle);
    prepare("s0", "cp -a /srv srv");
    prepare("model", "mkdir -p /m/s0/mnt/agents; cp -a /srv /m/s0; cp -a /srv /m/s0/mnt/agents");
  }

  void step() {
    const std::string id = std::next(sessions_.begin(), pick(std::ssize(sessions_)))->first;
    Words& snapshots = sessions_[id];
    const std::string old = snapshots.empty() ? "" : snapshots.at(pick(std::ssize(snapshots)));
    const std::string name = fmt::format("s{}", ++names_);
    change(id);
    const int choice = pick(10);
    if (choice < 6) {
      snapshot(id, name);
      copy_model(id, id + name);
      snapshots.push_back(name);
      ASSERT_THAT(hutch({"diff", id, name}), Prints(""));
      fork_from(id, name, name);
      ASSERT_EQ(store.must({"diff", name}), store.must({"diff", id}));
      add_fork(id, name);
    } else if (choice == 6) {
      while_still(id, [&] { store.must({"fork", id, name}); });
      add_fork(id, name);
    } else if (!old.empty() && choice < 9) {
      store.must({"snapshot", "restore", id, old});
      copy_model(id + old, id);
      expect_like_model(id);
    } else if (!old.empty()) {
      store.must({"snapshot", "rm", id, old});
      std::erase(snapshots, old);
    }
    // Removing the oldest makes for long lines of forks.
    if (sessions_.size() > 2) {
      finish(std::ranges::min_element(sessions_, {}, [](const auto& session) {
               return std::stoi(session.first.substr(1));
             })->first);
    }
  }

  /// Checks every other view of a session's files, and removes it.
  void finish(const std::string& id) {
    expect_like_model(id);
    store.must({"stop", "-t0", id});
    store.must({"commit", id, "result"});
    EXPECT_EQ(store.must(Words{"run", "--rm", "result"} + sh(survey("/srv"))),
              store.must(Words{"exec", "model"} + sh(survey("/m/" + id + "/srv"))));
    EXPECT_EQ(must_run(sh(survey(path_of(id) + "/srv"))),
              prepare("model", survey("/m/" + id + "/mnt/agents/srv")));
    store.must({"workspace", "rm", "-f", id});
    sessions_.erase(sessions_.find(id));
  }

  std::map<std::string, Words> sessions_ = {{"s0", {}}};

 private:
  int pick(std::ptrdiff_t count) { return static_cast<int>(random_() % count); }

  std::string random_path() {
    std::string path = ".";
    for (int depth = pick(3); depth >= 0; --depth) {
      path += fmt::format("/{:c}", 'a' + pick(3));
    }
    return path;
  }

  std::string random_command() {
    const std::string one = random_path();
    const std::string other = random_path();
    const bool are_apart = !one.starts_with(other) && !other.starts_with(one);
    switch (pick(are_apart ? 9 : 5)) {
      case 0:
        return "rm -rf " + one;
      case 1:
        return "mkdir -p " + one;
      case 2:
        return fmt::format("test -e {0} && chmod 7{1}5 {0}", one, pick(8));
      case 3:
      case 4:
        return fmt::format("echo {} >>{}", pick(1000), one);
      case 5:
        // Rootless, mv may copy a directory, and so part a link in it from one outside.
        return test_user().empty() ? fmt::format("test -e {1} || ln {0} {1}", one, other) : ":";
      default:
        return fmt::format("test -e {0} && rm -rf {1} && mv {0} {1}", one, other);
    }
  }

  void change(const std::string& id) {
    std::string commands;
    for (int count = 0; count < 25; ++count) {
      commands += fmt::format("{{ {}; }} 2>/dev/null;", random_command());
    }
    const auto script = [&](const std::string& top) {
      return fmt::format(
          "set +e; umask 22; for d in {0}/srv {0}/mnt/agents/srv; do cd $d; {1} done; true", top,
          commands);
    };
    prepare(id, (pick(4) > 0 ? add_ballast : "") + script(""));
    prepare("model", script("/m/" + id));
    expect_like_model(id);
  }

  static std::string survey(const std::string& top) {
    return "cd " + top +
           "; export LC_ALL=C; { find . -type d -exec stat -c '%n %a' {} +;"
           "find . ! -type d -exec stat -c '%n %a %h' {} + -exec md5sum {} +; } | sort";
  }

  void expect_like_model(const std::string& id) const {
    const auto both = [](const std::string& top) {
      return survey(top + "/srv") + "; " + survey(top + "/mnt/agents/srv");
    };
    EXPECT_EQ(prepare(id, both("")), prepare("model", both("/m/" + id))) << id;
  }

  void copy_model(const std::string& from, const std::string& to) const {
    prepare("model", fmt::format("cd /m; rm -rf {1}; cp -a {0} {1}", from, to));
  }

  void add_fork(const std::string& source, const std::string& name) {
    copy_model(source, name);
    sessions_[name];
    expect_like_model(name);
  }

  /// The seed is the same in each run, unless --gtest_random_seed gives another.
  std::mt19937 random_{static_cast<unsigned>(GTEST_FLAG_GET(random_seed))};
  int names_ = 0;
};

TEST_F(LayersAgainstCopies, ShowTheSameFiles) {
  for (int count = 0; count < 12 && !HasFailure(); ++count) {
    step();
  }
  while (!sessions_.empty()) {
    finish(sessions_.begin()->first);
  }
  EXPECT_EQ(layers(), 0);
}

}  // namespace
}  // namespace hutch::test
