// The stages that a layer's bytes pass through.

#include <gmock/gmock.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "images/layer/unpack.hpp"
#include "images/stream/decompress.hpp"
#include "images/stream/sparse_file.hpp"
#include "images/stream/tar_reader.hpp"
#include "tests/images/support/layer_builder.hpp"
#include "tests/images/support/test_image.hpp"
#include "tests/support/skip.hpp"

namespace hutch::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

std::string decompress(const std::string& data, std::size_t step = images::chunk_size) {
  StringSource source(data, step);
  images::DecompressedSource decompressed(source);
  return images::read_all(decompressed, SIZE_MAX);
}

class Decoders : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override { REQUIRE_PROGRAM(GetParam()); }
};

TEST_P(Decoders, ReadEveryMemberHoweverTheInputIsChunked) {
  const Words parts = {random_bytes(3000), "", std::string(1 << 20, 'x'), "end"};
  std::string plain;
  std::string packed;
  for (const std::string& part : parts) {
    plain += part;
    packed += compressed(GetParam(), part);
  }
  for (const std::size_t step : {1, 2, 7, 4096, 1 << 20}) {
    EXPECT_TRUE(decompress(packed, step) == plain) << "in steps of " << step;
  }
}

TEST_P(Decoders, RefuseEveryCut) {
  const std::string packed = compressed(GetParam(), random_bytes(300) + std::string(300, 'x'));
  // Before this, a stream lacks the signature that would mark it as compressed.
  for (std::size_t size = 14; size < packed.size(); ++size) {
    EXPECT_THROW(decompress(packed.substr(0, size)), Error) << "cut at " << size;
  }
}

TEST_P(Decoders, RefuseAlteredContent) {
  std::string packed = compressed(GetParam(), random_bytes(3000));
  packed[packed.size() / 2] ^= 1;
  EXPECT_THAT([&] { decompress(packed); }, ThrowsMessage<Error>(HasSubstr("damaged")));
}

INSTANTIATE_TEST_SUITE_P(, Decoders, testing::Values("gzip", "zstd", "xz", "bzip2"),
                         [](const auto& format) { return format.param; });

TEST(Decompression, ReadsAGzipHeaderWithAllItsFieldsByteByByte) {
  const std::string bare = compressed("gzip", "content");
  std::string packed =
      bare.substr(0, 10) + std::string("\2\0xyname\0comment\0", 17) + bare.substr(10);
  packed[3] = 4 | 8 | 16;
  EXPECT_EQ(decompress(packed + packed, 1), "contentcontent");
}

TEST(Decompression, PassesOverASkippableZstdFrame) {
  REQUIRE_PROGRAM("zstd");
  const std::string skippable("\x50\x2a\x4d\x18\3\0\0\0toc", 11);
  EXPECT_EQ(decompress(skippable + compressed("zstd", "content") + skippable), "content");
}

TEST(Decompression, LeavesOtherStreamsAlone) {
  for (const std::string plain : {"", "x", "BZh9 is the name of a file"}) {
    EXPECT_EQ(decompress(plain, 1), plain);
  }
}

TEST(Decompression, LeavesATarAloneWhoseFirstNameIsASignature) {
  for (const std::string name : {"BZh91AY&SY", "P*M\x18"}) {
    const std::string tar = Layer().file(name, "content").tar();
    ASSERT_TRUE(tar.starts_with(name));
    EXPECT_TRUE(decompress(tar, 7) == tar) << name;
  }
}

TEST(SparseFile, KeepsTheContentAndAllocatesOnlyBlocksWithData) {
  const std::string content = "a" + std::string(1 << 20, '\0') + "b" + std::string(1 << 20, '\0');
  for (const std::size_t step : {1000, 4096, 1 << 22}) {
    const TempDir directory;
    images::SparseFile file(open_file(current_directory, directory.write("f", ""), O_WRONLY));
    StringSource source(content, step);
    images::ObservedSource copying(source, [&](std::string_view chunk) { file.append(chunk); });
    drain(copying);
    file.finish();
    EXPECT_TRUE(directory.read("f") == content);
    EXPECT_LT(status_of(file.fd()).st_blocks * 512, 256 << 10);
  }
}

TEST(UnpackLimits, AllowExactlyWhatTheyName) {
  REQUIRE_ROOT();
  const auto unpack = [](const images::UnpackLimits& limits) {
    const TempDir directory;
    StringSource source(Layer().file("a", "12345").file("b", "12345").directory("c").tar());
    images::TarReader tar(source);
    images::Warnings warnings;
    unpack_layer(tar, stack_of({directory.path()}), warnings, limits);
  };
  EXPECT_NO_THROW(unpack({.entries = 3, .size = 10}));
  EXPECT_THAT([&] { unpack({.entries = 2}); },
              ThrowsMessage<Error>(HasSubstr("limit of 2 entries")));
  EXPECT_THAT([&] { unpack({.size = 9}); }, ThrowsMessage<Error>(HasSubstr("limit of 9 B")));
}

}  // namespace
}  // namespace hutch::test
