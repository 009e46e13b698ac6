#include <gmock/gmock.h>

#include "base/timestamp.hpp"
#include "runtime/view/filters.hpp"
#include "runtime/view/summary_text.hpp"
#include "runtime/view/template.hpp"
#include "tests/unit/refusal.hpp"

namespace hutch::view {
namespace {

std::string rendered(std::string_view text) {
  static const Json data = parse_json(R"({
      "Id": "0123456789abcdef", "Name": "/db", "Count": 3, "Share": 0.5, "Hostile": "a\u001b[2J\nb",
      "State": {"Running": true, "Health": null},
      "Config": {"Cmd": ["sh", "-c", "é <x>"], "Entrypoint": null, "Labels": {"a": "1", "Env": "x"}},
      "Ports": {"53/udp": null, "80/tcp": [{"HostIp": "127.0.0.1", "HostPort": "8080"}]}})");
  return Template(text).render(data, [](const std::string& name) { return "label " + name; });
}

std::string repeated(std::string_view text, std::size_t count) {
  std::string result;
  while (count-- > 0) {
    result += text;
  }
  return result;
}

// tests/services/test_templates.py compares the language itself with Go's.
TEST(Templates, TreatJsonAsDockersTypes) {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"{{.ID}} {{.Id}}", "0123456789abcdef 0123456789abcdef"},
      {R"({{(index (index .Ports "80/tcp") 0).HostIP}})", "127.0.0.1"},
      {"{{.Config.Cmd}} {{.Config.Entrypoint}} {{.State.Health}}", "[sh -c é <x>] [] <nil>"},
      {"{{json .Config.Cmd}} {{json .Config.Entrypoint}}", R"(["sh","-c","é <x>"] null)"},
      {"{{.Config.Labels}} {{.Config.Labels.B}} {{.Config.Labels.b.c}}",
       "map[Env:x a:1] <no value> <no value>"},
      {R"([{{index .Config.Labels "b"}}] {{index .Ports "1/tcp"}})", "[] []"},
      {"{{.Ports}}", "map[53/udp:[] 80/tcp:[map[HostIp:127.0.0.1 HostPort:8080]]]"},
      {"{{range $port, $to := .Ports}}{{$port}}={{len $to}} {{end}}", "53/udp=0 80/tcp=1 "},
      {"{{if .State.Health}}{{.State.Health.Status}}{{else}}none{{end}}", "none"},
      {R"({{join .Config.Entrypoint " "}}|{{join .Config.Cmd ","}})", "|sh,-c,é <x>"},
      {R"({{.Label "a"}})", "label a"}};
  for (const auto& [text, expected] : cases) {
    EXPECT_EQ(rendered(text), expected) << text;
  }
}

TEST(Templates, EscapeWhatCouldActOnATerminal) {
  EXPECT_EQ(rendered("\x1b[1m{{.Hostile}}"), "\x1b[1ma\\x1b[2J\nb");
  EXPECT_EQ(rendered("{{json .Hostile}}"), R"("a\u001b[2J\nb")");
  EXPECT_EQ(compact_json("\xc2\x9b"), R"("\u009b")");
}

TEST(Templates, SayWhatIsWrongAndWhere) {
  EXPECT_REFUSED(rendered("ab{{.Name"), "at byte 10: an action is not closed");
  EXPECT_REFUSED(rendered("{{if .Name}}"), "expected {{end}}");
  EXPECT_REFUSED(rendered("{{template \"x\"}}"), "the function 'template' is not defined");
  EXPECT_REFUSED(rendered("{{.Name}}{{.name}}"), "at {{.name}}: there is no field 'name'");
  EXPECT_REFUSED(rendered("{{.State.Health.Status}}"), "null has no field 'Status'");
  EXPECT_REFUSED(rendered(R"({{index .Ports "53/udp" 0}})"), "the index 0 is out of range");
  EXPECT_REFUSED(rendered(R"({{eq .Count "3"}})"), "cannot compare number with string");
}

TEST(Templates, KeepToTheirLimits) {
  const auto nested = [](std::size_t depth) {
    return "{{" + repeated("(", depth) + "1" + repeated(")", depth) + "}}";
  };
  EXPECT_EQ(rendered(nested(Template::max_depth)), "1");
  EXPECT_REFUSED(rendered(nested(Template::max_depth + 1)), "nested more than 100 deep");
  EXPECT_REFUSED(rendered("{{if 0}}" + repeated("{{else if 0}}", 200) + "{{end}}"), "100 deep");
  EXPECT_REFUSED(rendered(repeated("x", Template::max_size + 1)), "limit of 64 KiB");
  EXPECT_REFUSED(rendered("{{range 9000000000}}{{end}}"), "limit of 1000000 steps");
  EXPECT_REFUSED(rendered("{{$a := .Id}}{{range 64}}{{$a = print $a $a}}{{end}}"), "16 MiB");
  EXPECT_REFUSED(rendered("{{pad .Id 9000000000 0}}"), "more than 16777216 bytes");
  EXPECT_REFUSED(rendered(R"({{printf "%9000000000d" 1}})"), "limit of 10000");
}

TEST(Templates, LeaveHeadingsAsTheyAre) {
  const Template row("{{truncate .ID 1}}\t{{.Names | lower}}\t{{.Label \"com.x.build-id\"}}");
  EXPECT_EQ(row.render_headings([](const std::string& field) { return "THE " + field; }),
            "THE ID\tTHE Names\tbuild id");
}

TEST(DockerFilters, NeedEveryKeyAndAnyValue) {
  Filters filters({"name", "label", "driver", "dangling"});
  for (const char* text : {"name=^a", "NAME=(?i)Z$", "label=x", "label=y=1", "dangling=0"}) {
    filters.add(text);
  }
  EXPECT_TRUE(filters.matches("name", "ab") && filters.matches("name", "bz"));
  EXPECT_FALSE(filters.matches("name", "ba"));
  EXPECT_TRUE(filters.has_labels({{"x", "5"}, {"y", "1"}}));
  EXPECT_FALSE(filters.has_labels({{"x", "5"}, {"y", "2"}}));
  EXPECT_TRUE(filters.equals("driver", "any"));
  EXPECT_EQ(filters.boolean("dangling"), false);
  filters.add("dangling=true");
  EXPECT_REFUSED(filters.boolean("dangling"), "both true and false");
  EXPECT_REFUSED(filters.add("color=red"), "KEY is one of name, label, driver, dangling");
  EXPECT_REFUSED(filters.add("name"), "write KEY=VALUE");
  EXPECT_REFUSED(filters.add("name=("), "not a regular expression");
}

TEST(DockerFilters, NarrowAPrune) {
  Filters filters({"label", "label!", "until"});
  filters.add("label!=keep");
  filters.add("until=100");
  const PruneFilter filter = filters.for_prune();
  EXPECT_TRUE(filter.admits({}, Timestamp(std::chrono::seconds(99))));
  EXPECT_FALSE(filter.admits({}, Timestamp(std::chrono::seconds(100))));
  EXPECT_FALSE(filter.admits({{"keep", ""}}, {}));
}

TEST(Timestamps, TakeDockersForms) {
  const Timestamp now(std::chrono::seconds(1714557600));
  const auto text_of = [&](const char* text) { return object_time(parse_timestamp(text, now)); };
  EXPECT_EQ(text_of("1714557600.25"), "2024-05-01T10:00:00.250000000Z");
  EXPECT_EQ(text_of("1h30m0.5s"), "2024-05-01T08:29:59.500000000Z");
  EXPECT_EQ(text_of("2024-05-01T12:30:01.000000007+02:30"), "2024-05-01T10:00:01.000000007Z");
  EXPECT_EQ(text_of("2024-05-01T10:15Z"), "2024-05-01T10:15:00.000000000Z");
  EXPECT_EQ(text_of("0001-01-01T00:00:00Z"), "0001-01-01T00:00:00Z");
  for (const char* text : {"", "yesterday", "3d", "1.x", "2024-13-01", "2024-05-01T10:00:00Zx"}) {
    EXPECT_REFUSED(parse_timestamp(text), "is not a time") << text;
  }
}

TEST(SummaryText, IsDockers) {
  const auto age = [](int seconds) {
    return age_text({}, Timestamp(std::chrono::seconds(seconds)));
  };
  EXPECT_THAT((std::vector{age(0), age(59), age(119), age(5399), age(5400), age(86400 * 20)}),
              testing::ElementsAre("Less than a second", "59 seconds", "About a minute",
                                   "About an hour", "2 hours", "2 weeks"));
  EXPECT_EQ(decimal_size(1234567) + binary_size(1234567) + decimal_size(0), "1.23MB1.177MiB0B");
  EXPECT_EQ(with_ellipsis("éèêë", 4) + with_ellipsis("éèêë", 3), "éèêëéè…");
}

}  // namespace
}  // namespace hutch::view
