// The live processes that parse and write archives, as /proc shows them.

#include <sys/socket.h>
#include <sys/stat.h>

#include <csignal>

#include "base/files.hpp"
#include "base/io.hpp"
#include "images/stream/decompress.hpp"
#include "tests/images/support/fixture.hpp"
#include "tests/images/support/processes.hpp"

namespace hutch::test {
namespace {

using testing::AnyOf;
using testing::EndsWith;
using testing::StartsWith;

class Helpers : public ImageTest {
 protected:
  /// Makes the FIFO "input", where the rest of `archive` follows when `finish_input` is called.
  std::string start_input() {
    must_run({"sh", "-c", R"(rm -f "$0" && mkfifo "$0")", host / "input"});
    input_ = open_file(current_directory, host / "input", O_RDWR);
    write_all(input_, archive_.substr(0, images::tar_header_size));
    return host / "input";
  }

  void finish_input() {
    write_all(input_, archive_.substr(images::tar_header_size));
    input_.reset();
  }

  /// The command fails in each of its processes that makes this call.
  static Words failing(const std::string& call) {
    return {"strace", "-f", "-o", "/dev/null", "-e", "inject=" + call + ":error=EINVAL"};
  }

 private:
  /// The bytes after the tar make it longer than the start that is needed to choose a decoder.
  std::string archive_ =
      compressed("gzip", Layer().file("text", "whole").tar() + random_bytes(2000));
  Fd input_;
};

TEST_F(Helpers, ThatUnpackALayerAreConfined) {
  const Words as_single_id = {"unshare", "--user", "--map-root-user"};
  REQUIRE_HOST(run(as_single_id + Words{"true"}).status == 0, "needs user namespaces");
  for (const Words& wrapper : {Words{}, as_single_id}) {
    const TestStore fresh;
    Subprocess import(wrapper + fresh.command({"import", start_input(), "app"}));
    expect_powerless(await_filtered(import.pid(), "hutch-decode"));
    expect_powerless(await_filtered(import.pid(), "hutch-parse"));
    const ProcessView encoder = await_filtered(import.pid(), "hutch-encode");
    EXPECT_THAT(encoder.descriptors, Each(AnyOf(StartsWith("socket:"), EndsWith("/new-split-0"))));
    EXPECT_THAT(encoder.status, HasSubstr("CapPrm:\t0000000000000000"));
    EXPECT_EQ(encoder.variables, "");

    const ProcessView writer = await_filtered(import.pid(), "hutch-write");
    EXPECT_THAT(writer.root,
                AllOf(StartsWith(fresh.root() + "/images/scratch/"), EndsWith("/new-layer-0")));
    EXPECT_THAT(writer.descriptors, Each(AnyOf(StartsWith("socket:"), StartsWith(writer.root))));
    // CHOWN, DAC_OVERRIDE, FOWNER, FSETID, SYS_ADMIN, MKNOD and SETFCAP
    EXPECT_THAT(writer.status, HasSubstr("CapPrm:\t000000008820001b"));
    EXPECT_EQ(writer.variables, "");

    finish_input();
    ASSERT_THAT(import.finish(), Succeeds());
    EXPECT_EQ(MountedImage(fresh.root(), "app").tree(), tree_saying("whole"));
  }
}

TEST_F(Helpers, ThatDieLeaveNoImage) {
  for (const char* name : {"hutch-decode", "hutch-parse", "hutch-write", "hutch-encode"}) {
    Subprocess import(store.command({"import", start_input(), "app"}));
    ::kill(await_filtered(import.pid(), name).pid, SIGKILL);
    finish_input();
    EXPECT_THAT(import.finish(), Exits(125)) << name;
    EXPECT_THAT(holdings(), IsEmpty()) << name;
  }
}

TEST_F(Helpers, ThatCannotBeConfinedReadNothing) {
  REQUIRE_PROGRAM("strace");
  const std::string layout = image_saying("x").write_layout(host, "layout", "app:1");
  for (const std::string call : {"seccomp", "chroot", "capset"}) {
    EXPECT_THAT(
        run(failing(call) + store.command({"load", "-i", layout})),
        Refuses(call == "capset" ? "drop a helper's capabilities" : "a helper with " + call));
    EXPECT_THAT(holdings(), IsEmpty());
  }
  // Unconfined, these would find that it is no tar, or no registry.
  for (const Words& command : {Words{"load", "-i", host.write("junk", random_bytes(5000))},
                               Words{"pull", "localhost:1/app"}}) {
    EXPECT_THAT(run(failing("seccomp") + store.command(command)), Refuses("a helper with seccomp"));
  }
}

TEST_F(Helpers, ThatConvertTheTarOfACopyAreConfined) {
  store.must({"run", "-d", "--name", "box", "hutch:busybox", "sleep", "1000"});
  Subprocess in(store.command({"cp", "-", "box:/tmp"}));
  expect_powerless(await_filtered(in.pid(), "hutch-tar"));
  in.send(compressed("gzip", Layer().file("big", random_bytes(1 << 20)).tar()));
  ASSERT_THAT(in.finish(), Succeeds());

  // Nobody reads the pipe yet, so this one stays too.
  Subprocess out(store.command({"cp", "box:/tmp/big", "-"}));
  expect_powerless(await_filtered(out.pid(), "hutch-tar"));
  EXPECT_THAT(out.finish(), Succeeds());
}

TEST_F(Helpers, ThatUnpackAZipAreConfined) {
  REQUIRE_PROGRAM("strace");
  REQUIRE_PROGRAM("python3");
  host.write("skill/big", std::string(16 << 20, 'x'));
  must_run({"python3", "-m", "zipfile", "-c", host / "skill.zip", host / "skill"});
  const Fd directory = open_directory(current_directory, host.make_directory("unpacked"));
  const auto [ours, theirs] = make_socket_pair(SOCK_SEQPACKET);
  // The writer is held at its first directory, and so the parser at its first few megabytes.
  const Subprocess unzip(
      {"sh", "-c", R"(exec strace -f -o /dev/null -e inject=mkdirat:delay_enter=3600s "$0" <"$1")",
       built_file("libexec/hutch/hutch-unzip"), host / "skill.zip"},
      {.further_fds = {theirs, directory}});
  expect_powerless(await_filtered(unzip.pid(), "hutch-parse"));
  const ProcessView writer = await_filtered(unzip.pid(), "hutch-unzip");
  ::kill(writer.pid, SIGKILL);
  expect_powerless(writer);
  EXPECT_EQ(writer.root, host / "unpacked");
}

}  // namespace
}  // namespace hutch::test
