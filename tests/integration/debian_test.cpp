#include <filesystem>

#include "tests/integration/support/api_fixture.hpp"

namespace hutch::test {
namespace {

/// Runs the images that scripts/make-test-images has made.
class Debian : public ApiTest {
 protected:
  void SetUp() override {
    REQUIRE_ROOT();
    REQUIRE_HOST_ROOT("run the images that root unpacked");
    REQUIRE_SETUP(std::filesystem::exists(images), "needs scripts/make-test-images");
  }

  [[nodiscard]] Outcome run_in(const std::string& image, const Words& flags,
                               const Words& command) const {
    return hutch(Words{"--image-store", images, "run", "--rm", "--pull", "never"} + flags +
                 Words{image} + command);
  }

  const std::string images = built_file("test-images");
};

TEST_F(Debian, RunsWithLimits) {
  EXPECT_THAT(run_in("hutch:base", {"-m", "512m", "--cpus", "1"}, {"cat", "/etc/debian_version"}),
              Prints(StartsWith("12.")));
}

TEST_F(Debian, FilesHaveDebiansOwners) {
  EXPECT_THAT(run_in("hutch:base", {},
                     {"stat", "-c", "%U:%G %a", "/etc/shadow", "/usr/bin/passwd", "/var/mail"}),
              Prints("root:shadow 640\nroot:root 4755\nroot:mail 2775\n"));
}

TEST_F(Debian, AdministrationWorksUnderTheDefaultPolicy) {
  EXPECT_THAT(run_in("hutch:base", {}, {"bash", "-ec", R"(
      mkdir -p /package/{DEBIAN,usr/bin}
      cp /usr/bin/id /package/usr/bin/who-am-i
      printf '%s\n' 'Package: a1' 'Version: 1' 'Architecture: all' 'Maintainer: none' \
        'Description: none' >/package/DEBIAN/control
      { dpkg-deb --build /package && apt-get install /package.deb; } >&2
      useradd --create-home visitor
      su visitor -c 'who-am-i -un')"}),
              Prints("visitor\n"));
}

TEST_F(Debian, FileCapabilitiesTakeEffectOnceNewPrivilegesAreAllowed) {
  EXPECT_THAT(run_in("test-vnc", {}, {"ping", "-c", "1", "127.0.0.1"}), Succeeds());
  const Words ping = {"ping", "-c", "1", "127.0.0.1"};
  EXPECT_THAT(
      run_in("test-vnc", {"-u", "nobody", "--security-opt", "no-new-privileges=false"}, ping),
      Prints(HasSubstr("1 received")));
}

TEST_F(Debian, AVncClientReachesAVncServerThroughHostPort) {
  REQUIRE_PROGRAM("vncsnapshot");
  SandboxConfig desktop = config();
  desktop.image_name = "test-vnc";
  desktop.image_stores = {images};
  desktop.mem_limit = "512m";
  desktop.default_command = R"(sh -c '
      echo secret | tigervncpasswd -f >/tmp/right
      echo wrong | tigervncpasswd -f >/tmp/wrong
      exec Xtigervnc :0 -geometry 640x480 -desktop burrow -SecurityTypes VncAuth -rfbauth /tmp/right')";
  const Sandbox sandbox = must(must(SandboxFactory::open(desktop)).run("desktop", 0));
  must(sandbox.wait_for_port(5900, test_timeout));

  const auto connect_with = [&](const std::string& password) {
    must(sandbox.download_file("/tmp/" + password, host.path()));
    return run({"vncsnapshot", "-passwd", host / password, "-allowblank", "-encodings", "raw",
                "127.0.0.1::" + std::to_string(sandbox.host_port().value()), host / "screen.jpg"});
  };
  EXPECT_THAT(connect_with("wrong"), Fails(1, "authentication failed"));
  const Outcome session = connect_with("right");
  EXPECT_THAT(session, Succeeds());
  EXPECT_THAT(session.err + session.out, AllOf(HasSubstr("burrow"), HasSubstr("640x480")));
  EXPECT_THAT(host.read("screen.jpg"), StartsWith("\xff\xd8\xff"));
}

}  // namespace
}  // namespace hutch::test
