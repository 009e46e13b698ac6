#include "runtime/config/mount_syntax.hpp"

#include <gmock/gmock.h>

#include "runtime/config/config_file.hpp"
#include "runtime/config/settings.hpp"
#include "tests/unit/refusal.hpp"

namespace hutch::sandbox {
namespace {

using spec::Mount;
using testing::ElementsAre;

TEST(VolumeFlag, TheSourceDecidesTheType) {
  EXPECT_EQ(parse_volume_flag("/data/").mount, (Mount{"/data", "volume", "", {"rw"}}));
  EXPECT_EQ(parse_volume_flag("db:/data:nocopy,ro").mount,
            (Mount{"/data", "volume", "db", {"ro", "nocopy"}}));
  EXPECT_EQ(parse_volume_flag("./db:/data:Z,delegated,rprivate").mount,
            (Mount{"/data", "bind", "./db", {"rw", "idmap"}}));
}

TEST(VolumeFlag, RefusesWhatItCannotHonour) {
  EXPECT_REFUSED(parse_volume_flag("some/dir:/data"), "starts with / or ./");
  EXPECT_REFUSED(parse_volume_flag("/data:ro"), "must be absolute");
  EXPECT_REFUSED(parse_volume_flag(":/data"), "expected");
  EXPECT_REFUSED(parse_volume_flag("db:/proc/x"), "in /proc");
  EXPECT_REFUSED(parse_volume_flag("db:/data:ro,rw"), "only one of");
  EXPECT_REFUSED(parse_volume_flag("db:/data:noexec"), "'noexec' is not an option");
  EXPECT_REFUSED(parse_volume_flag("/a:/a:nocopy"), "is for volumes");
  EXPECT_REFUSED(parse_volume_flag("/a:/a:rshared"), "'rshared' is not supported");
}

TEST(MountFlag, MeansTheSameAsTheShortForms) {
  EXPECT_EQ(parse_mount_flag("Type=BIND,src=/a,destination=/b,ro,consistency=cached").mount,
            parse_volume_flag("/a:/b:ro").mount);
  EXPECT_EQ(parse_mount_flag("source=db,target=/b,readonly=false,volume-driver=local").mount,
            parse_volume_flag("db:/b").mount);
  EXPECT_EQ(parse_mount_flag("type=tmpfs,dst=/t,tmpfs-size=1k,tmpfs-mode=0700,readonly").mount,
            parse_tmpfs_flag("/t:size=1024,mode=700,ro").mount);
}

TEST(MountFlag, ASourceStaysText) {
  const std::string source = R"(/a,readonly,"dst=/b":c)";
  EXPECT_EQ(parse_mount_flag(with_mount_source("type=bind,src=.,dst=/in", source)).mount,
            (Mount{"/in", "bind", source, {"rw", "idmap"}}));
}

TEST(MountFlag, RefusesWhatItCannotHonour) {
  for (const auto& [text, cause] : std::initializer_list<std::pair<std::string, std::string>>{
           {"src=db", "needs a target"},
           {"dst", "target needs a value"},
           {"dst=/a,", "no option ''"},
           {"\"dst=/a", "inside quotes"},
           {"\"dst\"=/a", "a whole KEY=VALUE"},
           {"dst=/a,ro=maybe", "true or false"},
           {"dst=/a,tmpfs-size=1m", "the type volume has no option 'tmpfs-size'"},
           {"dst=/a,volume-opt=type=nfs", "takes no options"},
           {"dst=/a,volume-subpath=b", "needs the name"},
           {"src=db,dst=/a,volume-subpath=b/../..", "without '..'"},
           {"type=image,src=x,dst=/a", "'image' is not supported"},
           {"type=bind,src=db,dst=/a", "starts with /"},
           {"type=bind,src=/a,dst=/a,bind-propagation=slave", "not supported"},
           {"type=bind,src=/a,dst=/a,ro,bind-recursive=writable", "bind-recursive must be"},
           {"type=tmpfs,dst=/a,tmpfs-mode=999", "octal"}}) {
    const std::string& flag = text;
    EXPECT_REFUSED(parse_mount_flag(flag), cause) << flag;
  }
}

TEST(Mounts, AFlagReplacesAMountOfAnyKindOnItsPath) {
  SandboxConfig config{.mounts = {"/a", "db:/b"}, .mount_specs = {"dst=/c/", "dst=/d"}};
  drop_conflicts({.mounts = {"/c"}, .mount_specs = {"type=tmpfs,dst=/a"}}, config);
  EXPECT_THAT(config.mounts, ElementsAre("db:/b"));
  EXPECT_THAT(config.mount_specs, ElementsAre("dst=/d"));
}

TEST(PortRanges, PairUpOrLeaveAChoice) {
  using netns::parse_ports;
  using netns::Port;
  EXPECT_THAT(parse_ports("::1:65534-65535:1-2/UDP"),
              ElementsAre(Port{"::1", 65534, 1, true}, Port{"::1", 65535, 2, true}));
  EXPECT_THAT(parse_ports("1-2"), ElementsAre(Port{.guest = 1}, Port{.guest = 2}));
  EXPECT_THAT(parse_ports("10-20:1"), ElementsAre(Port{.host = 10, .guest = 1, .last_host = 20}));
  EXPECT_EQ(parse_ports("target=53,protocol=udp,published=5"), parse_ports("5:53/udp"));
  EXPECT_REFUSED(parse_ports("1-3:1-2"), "differ in size");
  EXPECT_REFUSED(parse_ports("1:1-2"), "differ in size");
  EXPECT_REFUSED(parse_ports("2-1"), "ends before it starts");
  EXPECT_REFUSED(parse_ports("target=1,mode=host"), "'mode=host' is none of");
  EXPECT_REFUSED(make_settings({.ports = {"1-4096", "1/udp"}}), "at most 4096");
}

TEST(PublishAll, LeavesHostPortLast) {
  const Settings settings = make_settings({.exposed_ports = {"2-3"}, .publish_all = true}, 7);
  const images::RunConfig image{.exposed_ports = {"3/udp", "1-2/tcp", "nonsense"}};
  EXPECT_THAT(list_exposed_ports(settings, image),
              ElementsAre("1/tcp", "2/tcp", "3/tcp", "5900/tcp", "3/udp"));
  const std::vector<netns::Port> ports = ports_to_publish(settings, image);
  EXPECT_EQ(ports.size(), 5U);
  EXPECT_EQ(ports.back(), settings.host_port);
}

TEST(ExtraHosts, CannotAddALineOfTheirOwn) {
  EXPECT_EQ(parse_extra_host("db:::1"), (ExtraHost{"db", "::1"}));
  EXPECT_REFUSED(parse_extra_host("a\nb:192.0.2.1"), "a name must be");
  EXPECT_REFUSED(parse_extra_host("db"), "expected NAME=ADDRESS");
  EXPECT_THROW(parse_extra_host("db=192.0.2.1 other"), Error);
}

}  // namespace
}  // namespace hutch::sandbox
