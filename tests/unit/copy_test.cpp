#include <sys/socket.h>

#include "base/files.hpp"
#include "base/io.hpp"
#include "runtime/container/copy/receiver.hpp"
#include "tests/support/temp_dir.hpp"
#include "tests/unit/refusal.hpp"

// The host's half of a copy, fed by another half that does not keep to the rules.
namespace hutch::copy {
namespace {

class HostHalf : public testing::Test {
 protected:
  void file(const std::string& name, std::uint32_t permissions = 0644) {
    writer_.write({Kind::file, name, {.permissions = permissions}});
    writer_.write_data(0, "new");
    writer_.end_file(3);
  }

  void receive() {
    writer_.write({Kind::end});
    sockets_.first.reset();
    Reader reader(sockets_.second);
    receive_tree(Side::host(), {host_ / "out", "."}, reader);
  }

  void SetUp() override {
    host_.make_directory("out");
    host_.write("elsewhere/file", "old");
    writer_.write({Kind::directory, "../elsewhere"});
  }

  void TearDown() override {
    EXPECT_EQ(list_directory(open_directory(current_directory, host_ / "elsewhere")),
              std::vector<std::string>{"file"});
    EXPECT_EQ(host_.read("elsewhere/file"), "old");
  }

  test::TempDir host_;
  std::pair<Fd, Fd> sockets_ = make_socket_pair(SOCK_STREAM);
  Writer writer_{sockets_.first};
};

TEST_F(HostHalf, NamesTheTopItselfAndDropsSetuidBits) {
  file("file", 06755);
  writer_.write({Kind::leave});
  receive();
  EXPECT_EQ(try_status_of(current_directory, host_ / "out/file")->st_mode & ALLPERMS, 0755U);
}

TEST_F(HostHalf, RefusesAPathForAName) {
  file("../elsewhere/file");
  EXPECT_REFUSED(receive(), "a path in place of a name");
}

TEST_F(HostHalf, RefusesASecondTree) {
  writer_.write({Kind::leave});
  file("second");
  EXPECT_REFUSED(receive(), "one whole tree");
  EXPECT_FALSE(host_.has("second"));
}

TEST_F(HostHalf, DoesNotEnterALinkThatItWasSent) {
  writer_.write({Kind::symlink, "link", {}, host_ / "elsewhere"});
  writer_.write({Kind::directory, "link"});
  file("file");
  EXPECT_REFUSED(receive(), "Not a directory");
}

TEST_F(HostHalf, ReplacesALinkAndDoesNotWriteThroughIt) {
  writer_.write({Kind::symlink, "link", {}, host_ / "elsewhere/file"});
  file("link");
  writer_.write({Kind::leave});
  receive();
  EXPECT_EQ(host_.read("out/link"), "new");
}

TEST_F(HostHalf, LinksOnlyToFilesOfTheCopy) {
  host_.write("out/private", "secret");
  writer_.write({Kind::hard_link, "alias", {}, "private"});
  EXPECT_REFUSED(receive(), "not part of the copy");
}

TEST_F(HostHalf, KeepsTheOldFileWhenTheNewOneIsCutShort) {
  host_.write("out/file", "old");
  writer_.write({Kind::file, "file"});
  writer_.write_data(0, "half");
  EXPECT_THROW(receive(), Error);
  EXPECT_EQ(host_.read("out/file"), "old");
  EXPECT_EQ(list_directory(open_directory(current_directory, host_ / "out")).size(), 1U);
}

}  // namespace
}  // namespace hutch::copy
