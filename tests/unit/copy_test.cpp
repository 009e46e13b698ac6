#include <sys/socket.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/files.hpp"
#include "base/io.hpp"
#include "runtime/copy/file_sender.hpp"
#include "runtime/copy/halves.hpp"
#include "runtime/copy/tree.hpp"
#include "tests/support/temp_dir.hpp"
#include "tests/unit/refusal.hpp"

namespace hutch::copy {
namespace {

/// The host's half of a copy, fed by another half that does not keep to the rules.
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

class LocalCopy : public testing::Test {
 protected:
  void SetUp() override {
    host_.write("from/sub/program", "text", 0700);
    host_.make_link("from/symlink", host_.make_directory("elsewhere"));
    host_.make_directory("to", 0700);
    ASSERT_EQ(::link((host_ / "from/sub/program").c_str(), (host_ / "from/twin").c_str()), 0);
    ASSERT_EQ(::chmod((host_ / "from/twin").c_str(), 04710), 0);
    ASSERT_EQ(::mkfifo((host_ / "from/fifo").c_str(), 0600), 0);
    // Anyone may create a whiteout. overlayfs makes all of its whiteouts hard links to one.
    ASSERT_EQ(::mknod((host_ / "from/whiteout").c_str(), S_IFCHR, 0), 0);
    ASSERT_EQ(::link((host_ / "from/whiteout").c_str(), (host_ / "from/sub/gone").c_str()), 0);
  }

  [[nodiscard]] Fd open(const char* name) const {
    return open_directory(current_directory, host_ / name);
  }
  [[nodiscard]] struct stat status(const char* name) const {
    return try_status_of(current_directory, host_ / name).value();
  }

  test::TempDir host_;
};

TEST_F(LocalCopy, CanKeepEverything) {
  ASSERT_EQ(::fsetxattr(open("from/sub").get(), "user.overlay.opaque", "y", 1, 0), 0);
  ASSERT_EQ(::chmod((host_ / "from/fifo").c_str(), 0666), 0);
  copy_tree(open("from"), open("to"),
            {.types = Options::Types::all,
             .hard_links = Options::HardLinks::all,
             .owners = Options::Owners::all,
             .keeps_set_id = true,
             .keeps_xattrs = true});
  EXPECT_EQ(status("to").st_mode, status("from").st_mode);
  EXPECT_EQ(status("to/sub").st_mtim.tv_nsec, status("from/sub").st_mtim.tv_nsec);
  EXPECT_EQ(status("to/twin").st_mode, S_IFREG | 04710);
  EXPECT_EQ(status("to/twin").st_ino, status("to/sub/program").st_ino);
  EXPECT_NE(status("to/twin").st_ino, status("from/twin").st_ino);
  EXPECT_EQ(status("to/fifo").st_mode, S_IFIFO | 0666);
  EXPECT_EQ(status("to/whiteout").st_mode, S_IFCHR);
  EXPECT_EQ(status("to/whiteout").st_nlink, 2U);
  EXPECT_EQ(::fgetxattr(open("to/sub").get(), "user.overlay.opaque", nullptr, 0), 1);
}

TEST_F(LocalCopy, ByDefaultKeepsNothingThatGrantsPrivilege) {
  copy_entries(open("from"), open("to"), {});
  EXPECT_EQ(status("to").st_mode, S_IFDIR | 0700);
  EXPECT_THAT(list_directory(open("to")), testing::UnorderedElementsAre("sub", "symlink", "twin"));
  EXPECT_EQ(read_link(open("to"), "symlink"), host_ / "elsewhere");
  EXPECT_EQ(status("to/twin").st_mode, S_IFREG | 0710);
  EXPECT_EQ(status("to/twin").st_nlink, 1U);
  EXPECT_EQ(host_.read("to/twin"), "text");
}

TEST_F(LocalCopy, CanLinkInsteadOfCopying) {
  copy_tree(open("from"), open("to"), {.content = Options::Content::link});
  EXPECT_EQ(status("to/sub/program").st_ino, status("from/sub/program").st_ino);
  EXPECT_NE(status("to/sub").st_ino, status("from/sub").st_ino);
}

TEST_F(LocalCopy, ReplacesAnEntryOnlyWhenItMerges) {
  host_.make_link("to/twin", host_.write("elsewhere/file", "old"));
  EXPECT_REFUSED(copy_entries(open("from"), open("to"), {}), "copying 'twin'");
  copy_entries(open("from"), open("to"), {.modes = Options::Modes::readable, .merges = true});
  EXPECT_EQ(status("to/twin").st_mode, S_IFREG | 0755);
  EXPECT_EQ(host_.read("elsewhere/file"), "old");
}

TEST_F(LocalCopy, CountsTheDepthBelowTheTop) {
  EXPECT_NO_THROW(copy_tree(open("from"), open("to"), {.max_depth = 1}));
  host_.make_directory("from/sub/deeper");
  EXPECT_REFUSED(copy_tree(open("from"), open("elsewhere"), {.max_depth = 1}), "more than 1 deep");
}

class LargePiece : public testing::Test {
 protected:
  Fd file_ = make_memory_file("large", std::string(100'000, 'a'));
  std::pair<Fd, Fd> sockets_ = make_socket_pair(SOCK_STREAM);
  Writer writer_{sockets_.first};
};

TEST_F(LargePiece, StaysAsItIsUntilItHasBeenRead) {
  constexpr std::uint64_t pieces = 100;
  const auto letter_of = [](std::uint64_t piece) { return static_cast<char>('a' + piece % 26); };
  const std::jthread sender([&] {
    writer_.write({Kind::file});
    for (std::uint64_t piece = 0; piece < pieces; ++piece) {
      std::ranges::fill(writer_.next_buffer(), letter_of(piece));
      writer_.write_buffered(piece * chunk_size, chunk_size - piece * 1000);
    }
  });

  Reader reader(sockets_.second);
  reader.read();
  for (std::uint64_t piece = 0; piece < pieces; ++piece) {
    // The sender gets as far ahead as the socket allows.
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    const std::string expected(chunk_size - piece * 1000, letter_of(piece));
    EXPECT_TRUE(reader.read_data().bytes == expected) << "piece " << piece;
  }
}

TEST_F(LargePiece, ThatCannotBeReadIsAnError) {
  const Fd unreadable = open_file(current_directory, proc_path(file_), O_WRONLY);
  const Progress nobody;
  EXPECT_REFUSED(FileSender(writer_, nobody).send(unreadable, status_of(file_)), "cannot read it");
}

TEST_F(LargePiece, RaisesNoSignalWhenTheOtherHalfHasGone) {
  // It leaves once the header has arrived, while the pages are being spliced.
  const std::jthread peer([&] {
    std::array<char, 16> header{};
    (void)read_some(sockets_.second, header);
    wait_for(sockets_.second, POLLIN, std::nullopt);
    sockets_.second.reset();
  });
  constexpr int smallest = 1;
  ::setsockopt(sockets_.first.get(), SOL_SOCKET, SO_SNDBUF, &smallest, sizeof smallest);
  writer_.next_buffer();
  const auto old_handler = std::signal(SIGPIPE, SIG_DFL);
  EXPECT_REFUSED(writer_.write_buffered(0, chunk_size), "Broken pipe");
  (void)std::signal(SIGPIPE, old_handler);

  sigset_t blocked;
  ::pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  EXPECT_EQ(::sigismember(&blocked, SIGPIPE), 0);
}

}  // namespace
}  // namespace hutch::copy
