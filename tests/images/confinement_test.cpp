// What a confined process can and cannot do, and the streams that join such processes.

#include "base/confinement.hpp"

#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <csignal>

#include <gmock/gmock.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "images/confined/entry_stream.hpp"
#include "images/confined/ring.hpp"
#include "tests/images/support/layer_builder.hpp"
#include "tests/support/skip.hpp"
#include "tests/support/subprocess.hpp"
#include "tests/support/temp_dir.hpp"

namespace hutch::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

/// The names of the attempts that succeed in a child which `confine` has confined. The child keeps
/// one descriptor, to report on.
std::string what_works(const TempDir& host, const std::function<void(BorrowedFd)>& confine) {
  const std::string file = host.write("outside", "");
  const std::array<char*, 2> argv = {const_cast<char*>("true"), nullptr};
  struct stat status {};
  const std::vector<std::pair<std::string, std::function<long()>>> attempts = {
      {"read", [&] { return ::open(file.c_str(), O_RDONLY); }},
      {"stat", [&] { return ::stat(file.c_str(), &status); }},
      {"climb", [&] { return ::stat("../outside", &status); }},
      {"mkdir", [&] { return ::mkdirat(AT_FDCWD, (host / "made").c_str(), 0700); }},
      {"create", [] { return ::open("new", O_WRONLY | O_CREAT | O_EXCL, 0600); }},
      {"mknod", [] { return ::mknodat(AT_FDCWD, "null", S_IFCHR | 0600, makedev(1, 3)); }},
      {"device", [] { return ::open("null", O_RDONLY); }},
      {"chroot", [] { return ::chroot("."); }},
      {"signal", [parent = ::getpid()] { return ::kill(parent, 0); }},
      {"own", [parent = ::getpid()] { return ::fcntl(::memfd_create("", 0), F_SETOWN, parent); }},
      {"unix", [] { return ::socket(AF_UNIX, SOCK_STREAM, 0); }},
      {"tcp", [] { return ::socket(AF_INET, SOCK_STREAM, 0); }},
      {"raw", [] { return ::socket(AF_INET, SOCK_RAW, IPPROTO_TCP); }},
      {"code",
       [] {
         return ::mmap(nullptr, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED ? -1
                                                                                                : 0;
       }},
      {"fork", [] { return ::_Fork(); }},
      {"exec", [&] { return ::execv("/bin/true", argv.data()); }}};

  Pipe report = make_pipe();
  Child child(check(::fork(), "fork"));
  if (child.pid() == 0) {
    try {
      check(::chdir(host.make_directory("inside").c_str()), "change directory");
      confine(report.write);
      for (const auto& [name, attempt] : attempts) {
        write_all(report.write, attempt() >= 0 ? name + " " : "");
      }
      write_all(report.write, "end");
    } catch (const std::exception&) {
      // The report then lacks its end.
    }
    ::_exit(0);
  }
  report.write.reset();
  return read_all(report.read, 1000);
}

TEST(Confinement, LeavesAParserNothing) {
  EXPECT_EQ(what_works({}, [](BorrowedFd kept) { confine_parser({kept}); }), "end");
}

TEST(Confinement, LeavesANetworkClientItsConnections) {
  EXPECT_EQ(what_works({}, [](BorrowedFd kept) { confine_network_client({kept}); }), "tcp end");
}

TEST(Confinement, LeavesAWriterItsDirectory) {
  REQUIRE_ROOT();
  const auto writer = [](FileCapabilities capabilities) {
    return what_works({}, [&](BorrowedFd kept) {
      confine_writer(open_directory(current_directory, "."), capabilities, {kept});
    });
  };
  EXPECT_EQ(writer(FileCapabilities::all), "create mknod end");
  EXPECT_EQ(writer(FileCapabilities::none), "create end");
}

TEST(Ring, DeliversAllThatCameBeforeAnError) {
  const std::string content = random_bytes(10'000);
  StringSource source(content + "!", 100);
  images::ObservedSource failing(source, [](std::string_view chunk) {
    if (chunk == "!") {
      fail(ErrorCode::failed, "the source\x1b broke");
    }
  });
  images::Ring ring = images::make_ring();
  images::Pump pump(failing, images::RingWriter(std::move(ring.write)));
  images::RingReader output(std::move(ring.read), "the pump");
  std::string received;
  images::ObservedSource reader(output, [&](std::string_view chunk) { received += chunk; });
  EXPECT_THAT([&] { drain(reader); }, ThrowsMessage<Error>("the source\\x1b broke"));
  EXPECT_TRUE(received == content);
}

TEST(Ring, AReaderThatLeavesEarlyIsAnError) {
  StringSource source(std::string(10'000, 'x'), 1);
  images::Ring ring = images::make_ring();
  images::Pump pump(source, images::RingWriter(std::move(ring.write)));
  EXPECT_EQ(images::RingReader(std::move(ring.read), "the pump").next(), "x");
  EXPECT_THAT([&] { pump.finish(); }, ThrowsMessage<Error>(HasSubstr("before the end")));
}

std::string encoded(const images::TarEntry& entry) {
  std::string bytes;
  images::EntrySender([&](std::string_view more) { bytes += more; }).send(entry);
  return bytes;
}

TEST(EntryStream, RefusesWhatOnlyAHostileParserWouldSend) {
  using namespace std::string_literals;
  const std::string good = encoded({.path = "a"});
  for (const std::string& bytes :
       {encoded({.path = "..\0x"s}), encoded({.path = "a", .hard_link = "..\0x"s}),
        encoded({.path = "a", .metadata = {.uid = ~0U}}),
        encoded({.path = std::string(9 << 20, 'a')}), good.substr(0, good.size() - 1), "?"s}) {
    StringSource source(bytes);
    EXPECT_THROW(images::EntryReceiver(source).next_entry(), Error);
  }
  StringSource source(good, 1);
  EXPECT_EQ(images::EntryReceiver(source).next_entry().value().path, "a");
}

}  // namespace
}  // namespace hutch::test
