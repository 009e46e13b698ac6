// The parts of a push that need no registry.

#include <gtest/gtest.h>

#include "base/io.hpp"
#include "images/registry/answers.hpp"
#include "images/registry/gzip_file.hpp"
#include "images/stream/decompress.hpp"
#include "tests/images/support/layer_builder.hpp"

namespace hutch::images {
namespace {

TEST(UploadRange, CountsTheBytesThatTheRegistryHolds) {
  EXPECT_EQ(parse_upload_range("0-1023"), 1024U);
  EXPECT_EQ(parse_upload_range("bytes=0-1"), 2U);
  EXPECT_EQ(parse_upload_range("0-9223372036854775807"), 9223372036854775808U);
  for (const char* unusable :
       {"", "0-0", "0--1", "0-", "5-9", "0-9x", "0-9, 0-19", "0-18446744073709551615"}) {
    EXPECT_EQ(parse_upload_range(unusable), 0U) << unusable;
  }
}

TEST(GzipFile, IsTheSameHoweverItsInputIsCut) {
  std::string text;
  for (std::uint64_t number = 1; text.size() < 4 * chunk_size;
       number = number * 6364136223846793005U + 1) {
    text += std::to_string(number) + " and ";
  }
  std::optional<Digest> first;
  for (const std::size_t slice : {text.size(), chunk_size, std::size_t{511}}) {
    test::StringSource input(text, slice);
    const Fd file = make_memory_file("blob", {});
    const Descriptor blob = write_gzip_file(input, file);
    FileSource written(duplicate(file));
    const std::string bytes = read_all(written, text.size());
    blob.verify(bytes, "the blob");
    EXPECT_EQ(blob.digest.hex(), first.value_or(blob.digest).hex());
    first = blob.digest;

    // The header has no time in it.
    EXPECT_EQ(bytes.substr(4, 4), std::string(4, '\0'));
    test::StringSource packed(bytes);
    DecompressedSource unpacked(packed);
    EXPECT_TRUE(read_all(unpacked, text.size()) == text);
  }
}

}  // namespace
}  // namespace hutch::images
