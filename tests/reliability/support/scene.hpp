#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "tests/images/support/fake_registry.hpp"
#include "tests/support/subprocess.hpp"

namespace hutch::test {

/// A store and some files of the host, for an operation to go wrong in. All of its state is in its
/// directory, so it can be taken up again after a reboot.
class Scene {
 public:
  explicit Scene(std::string directory);
  Scene(const Scene&) = delete;
  Scene& operator=(const Scene&) = delete;
  ~Scene();

  /// Makes the host's files, the image "base", and a session with a workspace and an artifact.
  void furnish() const;
  void sync() const;

  [[nodiscard]] std::string operator/(const std::string& name) const;
  [[nodiscard]] std::string root() const { return *this / "store"; }
  [[nodiscard]] Words command(const Words& arguments) const;
  [[nodiscard]] Outcome hutch(const Words& arguments) const { return run(command(arguments)); }
  std::string must(const Words& arguments) const { return must_run(command(arguments)); }

  [[nodiscard]] bool has_sandbox(const std::string& name) const;
  /// Of the one sandbox that is running, if any is.
  [[nodiscard]] std::optional<pid_t> supervisor() const;

  /// Notes the name, owner, mode and content of everything in the store.
  void take_inventory() const;
  /// A line for each file that is not as it was then.
  [[nodiscard]] Words changes() const;

  /// What the registry serves: "base", and a layer with /pulled.
  static const TestImage& remote_image();
  [[nodiscard]] std::string remote_name() const { return registry_.host() + "/team/app:1"; }

 private:
  [[nodiscard]] Words inventory() const;

  std::string directory_;
  TempDir home_;
  FakeRegistry registry_{remote_image()};
};

/// Goes before a command, to run it as the user who runs Hutch. That is root, unless the tests run
/// under `scripts/as-user beside`.
Words as_user();
/// Makes a tree belong to that user.
void give_to_user(const std::string& path);

/// The content of files that must be whole. It takes several writes, and differs with `name`.
std::string text_for(const std::string& name);
/// Returns the name that `text_for` made it from, which spares a failure two long texts.
std::string name_of(const std::string& text);
/// The same for a file in a running sandbox.
std::string in_sandbox(const Scene& scene, const std::string& id, const std::string& path);

}  // namespace hutch::test
