#include <fnmatch.h>
#include <sys/stat.h>

#include <random>

#include <gtest/gtest.h>

#include "base/text.hpp"
#include "images/build/mode_change.hpp"
#include "images/build/patterns.hpp"
#include "tests/unit/refusal.hpp"

namespace hutch::images {
namespace {

bool is_ignored(const std::vector<std::string>& patterns, std::string_view path) {
  const std::vector<Matcher::Rule> rules = parse_rules(patterns);
  Matcher matcher(rules);
  bool is_match = false;
  for (const std::string_view name : split(path, '/')) {
    is_match = matcher.matches(name);
    matcher = matcher.enter(name);
    EXPECT_EQ(matcher.is_matched(), is_match) << path;
  }
  return is_match;
}

std::string random_parts(std::mt19937& random, const std::vector<std::string>& parts,
                         std::string_view separator) {
  std::vector<std::string> chosen(1 + random() % 4);
  for (std::string& part : chosen) {
    part = parts[random() % parts.size()];
  }
  return join(chosen, separator);
}

TEST(Dockerignore, OnePattern) {
  struct Case {
    const char* pattern;
    const char* matched;
    const char* unmatched;
  };
  for (const Case& one : std::initializer_list<Case>{{"a", "a a/b", "ab b/a"},
                                                     {"*.o", ".o a.o a.o/b", "d/a.o a.oo"},
                                                     {"*/t*", "d/t d/tmp/f", "tmp d/e/tmp"},
                                                     {"a?", "ab aé", "a abc a/b"},
                                                     {"[a-cé]", "b é", "d è"},
                                                     {"[^a]", "b é", "a"},
                                                     {"[!a]", "! a", "b"},
                                                     {"[a-]", "a -", "b"},
                                                     {"\\*+(", "*+(", "a+("},
                                                     {"**", "a a/b", ""},
                                                     {"**/a", "a d/e/a d/a/f", "ba d/ba"},
                                                     {"a/**", "a/b a/b/c", "a"},
                                                     {"a/**/b", "a/b a/c/d/b", "a/cb ab"},
                                                     {"**.go", "a.go d/a.go", "a.g"},
                                                     {"**.g?", ".go d/.go", "a.go"},
                                                     {"a**b", "ab ac/b", "acb"},
                                                     {" /a//./c/../b/ ", "a/b", "a a/c"},
                                                     {"../a", "", "a"},
                                                     {".", "", "a"},
                                                     {"/", "", "a"}}) {
    for (const auto& [paths, expected] : {std::pair(one.matched, true), {one.unmatched, false}}) {
      for (const std::string_view path : split(paths, ' ')) {
        EXPECT_TRUE(path.empty() || is_ignored({one.pattern}, path) == expected)
            << one.pattern << " on " << path;
      }
    }
  }
}

TEST(Dockerignore, TheLastMatchWins) {
  EXPECT_FALSE(is_ignored({"*.md", "!README*.md", "README-secret.md"}, "README.md"));
  EXPECT_TRUE(is_ignored({"*.md", "!README*.md", "README-secret.md"}, "README-secret.md"));
  EXPECT_FALSE(is_ignored({"*.md", "README-secret.md", "!README*.md"}, "README-secret.md"));
  EXPECT_FALSE(is_ignored({"*", "!src"}, "src/a/b"));
  EXPECT_TRUE(is_ignored({"*", "!src", "**/b"}, "src/a/b"));
  EXPECT_FALSE(is_ignored({"a", "!a/b/c"}, "a/b/c/d"));
  // The exception changed nothing for the directory, so BuildKit does not apply it to the contents.
  EXPECT_TRUE(is_ignored({"a/b", "!a"}, "a/b"));
}

TEST(Dockerignore, AnyLineEnd) {
  EXPECT_THAT(parse_ignore_file("a\nb\r\n#c\rd\r"), testing::ElementsAre("a", "b", "d"));
}

TEST(Dockerignore, Refusals) {
  EXPECT_REFUSED(parse_ignore_file("a\n\n!"), "line 3: a '!' needs a pattern");
  EXPECT_REFUSED(parse_ignore_file("[a-"), "not closed");
  EXPECT_REFUSED(parse_ignore_file("[]"), "is empty");
  EXPECT_REFUSED(parse_ignore_file("[b-a]"), "ends before it begins");
  EXPECT_REFUSED(parse_ignore_file("bin\\"), "ends in a backslash");
}

TEST(Dockerignore, ManyStarsDoNotBacktrack) {
  const std::string stars = join(std::vector<std::string>(40, "*a"), "");
  EXPECT_FALSE(is_ignored({stars + "*[b]"}, std::string(255, 'a')));
  const std::string levels = join(std::vector<std::string>(40, "**/a"), "/");
  EXPECT_FALSE(is_ignored({levels + "/b"}, join(std::vector<std::string>(200, "a"), "/")));
}

TEST(Dockerignore, ADirectoryIsSkippedOnlyIfNothingInItIsKept) {
  std::mt19937 random(1);
  int skipped = 0;
  for (int round = 0; round < 2000; ++round) {
    std::vector<std::string> patterns;
    for (const char* sign : {"", "!", "", "!"}) {
      patterns.push_back(sign + random_parts(random, {"a", "b", "*", "**", "?b"}, "/"));
    }
    const std::vector<Matcher::Rule> rules = parse_rules(patterns);
    if (Matcher(rules).settles("a", true)) {
      ++skipped;
      const std::string path = "a/" + random_parts(random, {"a", "b", "ab"}, "/");
      EXPECT_TRUE(is_ignored(patterns, path)) << join(patterns, " ") << " on " << path;
    }
  }
  EXPECT_GT(skipped, 20);
}

TEST(Wildcards, AgreeWithTheCLibrary) {
  std::mt19937 random(2);
  int matched = 0;
  for (int round = 0; round < 5000; ++round) {
    const std::string text =
        random_parts(random, {"a", "b", ".", "*", "**", "?", "[ab]", "[^a]", "[a-c]", "\\*"}, "");
    const std::string name = random_parts(random, {"a", "b", "c", ".", "*"}, "");
    const Pattern pattern(text, Pattern::Syntax::name);
    const bool is_match = pattern.matches(pattern.start(), name);
    EXPECT_EQ(is_match, ::fnmatch(text.c_str(), name.c_str(), 0) == 0) << text << " on " << name;
    matched += is_match ? 1 : 0;
  }
  EXPECT_GT(matched, 200);
}

TEST(Chmod, OctalAndSymbolicModes) {
  const auto changed = [](const char* text, mode_t mode) { return ModeChange(text).apply(mode); };
  EXPECT_EQ(changed("", 04640), 04640U);
  EXPECT_EQ(changed("0755", S_IFREG | 04600), S_IFREG | 0755U);
  EXPECT_EQ(changed("+x", 0640), 0751U);
  EXPECT_EQ(changed("u=rwX,go=rX", 0600), 0644U);
  EXPECT_EQ(changed("u=rwX,go=rX", 0700), 0755U);
  EXPECT_EQ(changed("a+X", S_IFDIR | 0600), S_IFDIR | 0711U);
  EXPECT_EQ(changed("g=u-w,o=", 0707), 0750U);
  EXPECT_EQ(changed("u+s,+t,g-s", 02755), 05755U);
  for (const char* wrong : {"8", "17777", "-1", "u", "x", "u+x,", "u+a", "0x7"}) {
    EXPECT_REFUSED(ModeChange(wrong), "is not a mode") << wrong;
  }
}

}  // namespace
}  // namespace hutch::images
