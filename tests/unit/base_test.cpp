#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <map>

#include "base/base64.hpp"
#include "base/channel.hpp"
#include "base/files.hpp"
#include "base/fork.hpp"
#include "base/helper.hpp"
#include "base/io.hpp"
#include "base/kernel.hpp"
#include "base/path.hpp"
#include "base/pem.hpp"
#include "base/relay.hpp"
#include "base/remove_tree.hpp"
#include "base/root.hpp"
#include "base/saved_text.hpp"
#include "base/spawn.hpp"
#include "base/store_directory.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "base/url.hpp"
#include "tests/support/temp_dir.hpp"
#include "tests/unit/refusal.hpp"

namespace hutch::test {
namespace {

using namespace std::chrono_literals;

TEST(Units, SizesArePowersOf1024) {
  EXPECT_EQ(parse_size("512m"), 512U << 20);
  EXPECT_EQ(parse_size("2G"), 2ULL << 30);
  EXPECT_EQ(parse_size("1.5GiB"), 3U << 29);
  EXPECT_EQ(parse_size("4096"), 4096U);
  for (const char* bad : {"", "m", "-1m", "1e9", "inf", "1.2.3g", "5x", "99999999999999999999g"}) {
    EXPECT_THROW(parse_size(bad), Error) << bad;
  }
}

TEST(Units, DurationsAreSecondsOrHaveAUnit) {
  EXPECT_EQ(parse_duration("90"), 90s);
  EXPECT_EQ(parse_duration("0.25"), 250ms);
  EXPECT_EQ(parse_duration("10m"), 10min);
  EXPECT_EQ(parse_duration("2h"), 2h);
  EXPECT_EQ(parse_duration("1h2m0.5s"), 1h + 2min + 500ms);
  for (const char* bad : {"", "s", "-1", "1d", "nan", "1m30", "1 2s"}) {
    EXPECT_THROW(parse_duration(bad), Error) << bad;
  }
}

TEST(Text, PrintableEscapesWhatATerminalWouldActOn) {
  EXPECT_EQ(printable("a\x1b[2J\n"), "a\\x1b[2J\\x0a");
  EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");
  EXPECT_EQ(printable("\xff"), "\\xff");
  EXPECT_EQ(printable("日本 é"), "日本 é");
}

TEST(Kernel, VersionsCompareByNumber) {
  EXPECT_EQ(parse_kernel_version("6.1.0-18-amd64"), KernelVersion(6, 1));
  EXPECT_EQ(parse_kernel_version("5.19-rc1"), KernelVersion(5, 19));
  EXPECT_LT(parse_kernel_version("5.9"), parse_kernel_version("5.19"));
}

TEST(Root, NoPathOrLinkLeadsOut) {
  const TempDir host;
  host.write("secret", "outside");
  host.write("root/secret", "inside");
  host.make_link("root/absolute", "/secret");
  host.make_link("root/relative", "../../secret");
  const Root root = Root::at(host / "root");
  for (const char* path : {"../secret", "/../secret", "absolute", "relative"}) {
    EXPECT_EQ(root.try_read_file(path, 100), "inside") << path;
  }
}

TEST(Root, ADanglingLinkIsFollowedInside) {
  const TempDir host;
  host.make_link("root/link", "../made/here");
  Root::at(host / "root").ensure_directory("/link/below");
  EXPECT_TRUE(host.has("root/made/here/below"));
  EXPECT_FALSE(host.has("made"));
}

TEST(Root, RefusesMagicLinksLoopsAndFifos) {
  EXPECT_REFUSED(Root::at("/").open("/proc/self/root/etc", O_PATH), "symbolic links");
  const TempDir host;
  host.make_link("loop", "loop");
  ASSERT_EQ(::mkfifo((host / "fifo").c_str(), 0600), 0);
  EXPECT_REFUSED(Root::at(host.path()).ensure_directory("loop"), "symbolic links");
  EXPECT_REFUSED(Root::at(host.path()).try_read_file("fifo", 100), "not a regular file");
}

TEST(RemoveTree, CopesWithAnyDepthAndFollowsNoLink) {
  const TempDir host;
  host.write("kept/file", "x");
  host.make_link("tree/link", host / "kept");
  Fd directory = open_directory(current_directory, host / "tree");
  for (int depth = 0; depth < 3000; ++depth) {
    directory = ensure_directory(directory, "nested", 0700);
  }
  remove_tree(open_directory(current_directory, host.path()), "tree");
  EXPECT_FALSE(host.has("tree"));
  EXPECT_TRUE(host.has("kept/file"));
}

struct Ping {
  static constexpr std::string_view name = "ping";
};

TEST(Channel, CarriesDescriptorsAndWholeErrors) {
  auto ends = Channel::open_to("the child");
  const Channel child(std::move(ends.second), "the parent");
  const Fd file = make_memory_file("test", "content");
  child.send(Ping{}, {file});
  EXPECT_EQ(read_all(ends.first.receive().take_fd(), 100), "content");

  const std::string longer_than_a_packet(1 << 20, 'x');
  child.send_error({ErrorCode::conflict, longer_than_a_packet, EBUSY});
  try {
    (void)ends.first.receive();
    ADD_FAILURE() << "no error arrived";
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::conflict);
    EXPECT_EQ(error.error_number(), EBUSY);
    EXPECT_TRUE(error.message() == longer_than_a_packet);
  }
}

TEST(Channel, SilenceIsNoSuccess) {
  const Channel channel = Channel::open_to("the child").first;
  EXPECT_REFUSED(channel.expect<Ping>(), "the child ended without an answer");
}

TEST(EventLoop, AForkedChildThatDropsAWatchLeavesItsParentsAlone) {
  EventLoop loop;
  const Pipe pipe = make_pipe();
  bool was_called = false;
  EventLoop::Watch watch = loop.when_readable(pipe.read, [&] { was_called = true; });
  const pid_t pid = check(::fork(), "fork");
  if (pid == 0) {
    watch.reset();
    ::_exit(0);
  }
  EXPECT_EQ(Child(pid).wait(), 0);
  write_all(pipe.write, "x");
  loop.run_ready();
  EXPECT_TRUE(was_called);
}

TEST(Relay, FinishDeliversWhatIsBufferedAndClosesThoughAWriterRemains) {
  EventLoop loop;
  Pipe pipe = make_pipe();
  auto sockets = make_socket_pair(SOCK_STREAM);
  const std::string data(60'000, 'x');
  write_all(pipe.write, data);
  Relay relay(loop, std::move(pipe.read), std::move(sockets.first), {});
  relay.finish();
  loop.run_until([&] { return relay.delivered(); });
  EXPECT_EQ(read_all(sockets.second, 2 * data.size()).size(), data.size());
  EXPECT_FALSE(relay.closed());
}

TEST(Spawn, ASealedProgramCannotBeOpenedForWriting) {
  const TempDir host;
  const std::string path = host.write("program", "original", 0755);
  const Fd sealed = open_sealed_program(path);
  EXPECT_THROW(write_all(open_file(current_directory, proc_path(sealed), O_WRONLY), "x"), Error);
  EXPECT_EQ(read_file(current_directory, proc_path(sealed)), "original");
}

TEST(Vfork, TheChildSharesMemoryAndDescriptorsButNotItsDirectory) {
  const TempDir host;
  host.write("file", "text");
  const std::string before = read_link(current_directory, "/proc/self/cwd");
  Fd opened;
  run_in_vfork({}, [&] {
    check(::chdir(host.path().c_str()), "enter it");
    opened = open_file(current_directory, "file", O_RDONLY);
  });
  EXPECT_EQ(read_all(opened, 100), "text");
  EXPECT_EQ(read_link(current_directory, "/proc/self/cwd"), before);
}

TEST(Vfork, AnErrorOrADeathInTheChildIsThrown) {
  EXPECT_REFUSED(run_in_vfork({}, [] { fail(ErrorCode::invalid_argument, "no good"); }), "no good");
  EXPECT_THROW(run_in_vfork({}, [] { ::kill(::getpid(), SIGKILL); }), Error);
}

TEST(StoreDirectory, RefusesANewerFormatAndSomeoneElsesFiles) {
  const TempDir host;
  host.write("newer/format", "hutch-store 3\n");
  host.write("documents/letter", "x");
  EXPECT_REFUSED(StoreDirectory::open(host / "newer"), "upgrade Hutch");
  EXPECT_REFUSED(StoreDirectory::open(host / "documents"), "it holds other files");
  EXPECT_EQ(status_of(StoreDirectory::open(host / "new").fd()).st_mode & ALLPERMS, 0700U);
}

TEST(Base64, GoesBothWaysAndRefusesWhatIsDamaged) {
  const std::map<std::string, std::string> pairs = {
      {"", ""}, {"f", "Zg=="}, {"fo", "Zm8="}, {"foo", "Zm9v"}, {"\xfb\xff", "+/8="}};
  for (const auto& [bytes, text] : pairs) {
    EXPECT_EQ(to_base64(bytes), text);
    EXPECT_EQ(from_base64(text), bytes);
    EXPECT_EQ(from_base64(cut(text, '=').before), bytes);
  }
  for (const char* bad : {"Z", "Z===", "Zg=", "Zm9v=", "Zg==Zg==", "Zm 9v", "-_8=", "Zm9\xff"}) {
    EXPECT_EQ(from_base64(bad), std::nullopt) << bad;
  }
}

TEST(SavedText, LosesItsMarkAndBecomesUtf8) {
  using namespace std::string_view_literals;
  EXPECT_EQ(decode_saved_text("\xef\xbb\xbf-é\r\n"), "-é\r\n");
  EXPECT_EQ(decode_saved_text("\xff\xfe\xe9\0\x3d\xd8\0\xde"sv), "é😀");
  EXPECT_EQ(decode_saved_text("\xfe\xff\0\xe9\xd8\x3d\xde\0"sv), "é😀");
  EXPECT_EQ(decode_saved_text("\xff\xfe"), "");
  for (const std::string_view bad :
       {"\xff\xfe-"sv, "\xff\xfe-\0\x3d\xd8"sv, "\xff\xfe\0\xde-\0"sv}) {
    EXPECT_REFUSED(decode_saved_text(bad), "damaged UTF-16");
  }
}

TEST(Url, IsSplitIntoItsParts) {
  const Url url = Url::parse("HTTPS://Me:p@ss@Host.example:8443/A?b=@c#d").value();
  EXPECT_EQ(url, (Url{"https", "Me:p@ss", "host.example", "8443", "/A?b=@c#d"}));
  EXPECT_EQ(url.text(), "https://Me:p@ss@host.example:8443/A?b=@c#d");
  EXPECT_EQ(url.text_without_userinfo(), "https://host.example:8443/A?b=@c#d");
  EXPECT_EQ(url.origin(), "https://host.example:8443");
  EXPECT_EQ(Url::parse("http://[::1]:80?q"), (Url{"http", std::nullopt, "[::1]", "80", "?q"}));
  EXPECT_EQ(Url::parse("http://a#@b/"), (Url{"http", std::nullopt, "a", "", "#@b/"}));
  EXPECT_EQ(Url::parse("file:///a"), (Url{"file", std::nullopt, "", "", "/a"}));
  EXPECT_EQ(Url::parse("host:80/a"), std::nullopt);
  EXPECT_EQ(Url::parse_without_scheme("host:80/a"), (Url{"", std::nullopt, "host", "80", "/a"}));
}

TEST(Url, KnowsItsPort) {
  const std::map<std::string, int> ports = {{"http://a", 80},      {"sparse+https://a:", 443},
                                            {"socks5h://a", 1080}, {"http://[::1]", 80},
                                            {"http://[::1]:8", 8}, {"http://a:65536", 0},
                                            {"http://a:-1", 0}};
  for (const auto& [text, port] : ports) {
    EXPECT_EQ(Url::parse(text).value().port_number(), port) << text;
  }
}

TEST(Url, KnowsWhetherItIsLoopback) {
  for (const char* host : {"LocalHost", "127.1.2.3:5000", "127.1", "[::1]", "a@localhost"}) {
    EXPECT_TRUE(Url::parse_without_scheme(host).is_loopback()) << host;
  }
  for (const char* host : {"", "127.0.0.1.example", "0127.0.0.1", "127.0.0.1 a", "localhost@a"}) {
    EXPECT_FALSE(Url::parse_without_scheme(host).is_loopback()) << host;
  }
}

TEST(Url, PercentEncodingGoesBothWays) {
  EXPECT_EQ(percent_encode("a-._~ /%é"), "a-._~%20%2F%25%C3%A9");
  EXPECT_EQ(percent_decode("a%20%2f%25%C3%A9"), "a /%é");
  EXPECT_EQ(percent_decode("%zz%-1+%2"), "%zz%-1+%2");
}

TEST(Pem, GivesTheCertificatesAloneHoweverTheFileWasSaved) {
  const std::string first = "-----BEGIN CERTIFICATE-----\nQUJD\n";
  const std::string clean = first + "REVG\n-----END CERTIFICATE-----\n";
  const std::string key = "-----BEGIN PRIVATE KEY-----\nS0VZ\n-----END PRIVATE KEY-----\n";
  const std::string windows =
      "-----BEGIN CERTIFICATE-----\r\n QUJD\r\nREVG\r\n-----END CERTIFICATE-----";
  std::string utf16 = "\xff\xfe";
  for (const char letter : windows + windows) {
    utf16 += {letter, '\0'};
  }
  const TempDir directory;
  const auto read = [&](const std::string& text) {
    return read_pem_certificates(directory.write("ca.pem", text), default_file_limit);
  };
  EXPECT_EQ(read("subject=a\n" + clean + key + clean), clean + clean);
  EXPECT_EQ(read("\xef\xbb\xbf" + windows + windows), clean + clean);
  EXPECT_EQ(read(utf16), clean + clean);
  EXPECT_REFUSED(read(key), "no certificate");
  EXPECT_REFUSED(read(clean + first), "a truncated certificate");
  const std::string trusted =
      "-----BEGIN TRUSTED CERTIFICATE-----\nAAAA\n-----END TRUSTED CERTIFICATE-----\n";
  EXPECT_EQ(parse_pem_certificates(key + trusted).whole, std::vector{trusted});
  EXPECT_EQ(parse_pem_certificates(first + key + clean).whole, std::vector{clean});
}

TEST(CleanPath, NeverClimbsAboveTheRoot) {
  EXPECT_EQ(clean_path("a//b/./../c/"), "/a/c");
  EXPECT_EQ(clean_path("/../../a/.."), "/");
}

}  // namespace
}  // namespace hutch::test
