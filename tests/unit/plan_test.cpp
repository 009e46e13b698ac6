#include "runtime/sandbox/plan/plan.hpp"

#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sys/mount.h>
#include <sys/resource.h>

#include <algorithm>

#include "base/text.hpp"
#include "images/labels.hpp"
#include "runtime/sandbox/plan/process.hpp"
#include "runtime/security/capabilities.hpp"
#include "tests/support/temp_dir.hpp"
#include "tests/unit/refusal.hpp"

// Each test follows a SandboxConfig through its settings and its record to the container's spec.
namespace hutch::sandbox {
namespace {

using security::capability;
using testing::Contains;
using testing::ElementsAre;
using testing::EndsWith;
using testing::IsEmpty;
using testing::IsSupersetOf;
using testing::Not;
using testing::StartsWith;
using Words = std::vector<std::string>;

/// Returns "DESTINATION TYPE:SOURCE OPTIONS" for each mount at or below `path`, in order.
Words mounts_of(const spec::Spec& spec, const std::string& path = "") {
  Words lines;
  for (const spec::Mount& mount : spec.mounts) {
    if ((mount.destination + "/").starts_with(path + "/")) {
      lines.push_back(fmt::format("{} {}:{} {}", mount.destination, mount.type, mount.source,
                                  join(mount.options, ",")));
    }
  }
  return lines;
}

Words devices_of(const spec::Spec& spec) {
  Words paths;
  std::ranges::transform(spec.devices, std::back_inserter(paths), &spec::Device::path);
  return paths;
}

/// Returns the action of the first rule that names the call.
spec::SeccompAction action_for(const spec::Spec& spec, const std::string& call) {
  const spec::SeccompProfile& profile = spec.security.seccomp.value();
  const auto rule = std::ranges::find_if(
      profile.rules, [&](const auto& one) { return std::ranges::count(one.calls, call) > 0; });
  return rule != profile.rules.end() ? rule->action : profile.default_action;
}

class Plan : public testing::Test {
 protected:
  Plan() {
    record.id = std::string(id_length, 'a');
    record.name = "box";
    location.store = "/store";
    location.layers = {"/low", "/high"};
  }

  spec::Spec plan() {
    record.settings = make_settings(config);
    return plan_container(record, "/box", location);
  }

  SandboxConfig config;
  Record record;
  protocol::Location location;
  test::TempDir host;
};

TEST_F(Plan, TheRootIsAPrivateOverlayOfTheImage) {
  const spec::RootFilesystem root = plan().root;
  EXPECT_EQ(root.path, "/box/upper");
  EXPECT_FALSE(root.read_only);
  EXPECT_EQ(root.propagation, MS_PRIVATE);
  EXPECT_THAT(root.overlay.value().layers, ElementsAre("/low", "/high"));
  EXPECT_FALSE(root.overlay->is_volatile);

  config.auto_remove = true;
  EXPECT_TRUE(plan().root.overlay->is_volatile);
}

TEST_F(Plan, DefaultMounts) {
  EXPECT_THAT(mounts_of(plan()),
              ElementsAre("/proc proc: nosuid,nodev,noexec", "/dev tmpfs: nosuid,mode=755,size=64m",
                          "/dev/pts devpts: nosuid,noexec,ptmxmode=0666,mode=0620,gid=5,max=256",
                          "/dev/shm tmpfs: mode=1777,size=67108864,nosuid,nodev,noexec",
                          "/dev/mqueue mqueue: nosuid,nodev,noexec",
                          "/etc/hostname bind:/box/hostname nosuid,nodev,rw,dest-nofollow",
                          "/etc/hosts bind:/box/hosts nosuid,nodev,rw,dest-nofollow",
                          "/etc/resolv.conf bind:/box/resolv.conf nosuid,nodev,rw,dest-nofollow",
                          "/sys sysfs: ro,nosuid,nodev,noexec",
                          "/sys/fs/cgroup cgroup: ro,nosuid,nodev,noexec"));
}

TEST_F(Plan, DefaultIsolation) {
  const spec::Spec spec = plan();
  EXPECT_EQ(spec.namespaces.created, CLONE_NEWCGROUP | CLONE_NEWIPC | CLONE_NEWNET | CLONE_NEWNS |
                                         CLONE_NEWPID | CLONE_NEWUTS);
  EXPECT_EQ(spec.security.capabilities, security::default_capabilities());
  EXPECT_TRUE(spec.security.no_new_privileges);
  EXPECT_TRUE(spec.security.sets_for_root_only);
  EXPECT_TRUE(spec.refuses_links_in_sources);
  EXPECT_TRUE(spec.creates_devices_on_host);
  EXPECT_EQ(action_for(spec, "mount"), SECCOMP_RET_ERRNO | EPERM);
  EXPECT_EQ(action_for(spec, "io_uring_setup"), SECCOMP_RET_ERRNO | ENOSYS);
  EXPECT_THAT(spec.masked_paths, IsSupersetOf({"/proc/kcore", "/sys/firmware"}));
  EXPECT_THAT(spec.read_only_paths, IsSupersetOf({"/proc/sys", "/proc/sysrq-trigger"}));
  EXPECT_THAT(devices_of(spec), ElementsAre("/dev/null", "/dev/zero", "/dev/full", "/dev/random",
                                            "/dev/urandom", "/dev/tty"));
  EXPECT_TRUE(spec.allowed_devices);
}

TEST_F(Plan, DefaultProcess) {
  const spec::Process process = plan().process;
  EXPECT_THAT(process.args, IsEmpty());
  EXPECT_THAT(process.env, ElementsAre(StartsWith("PATH=/"), "HOSTNAME=aaaaaaaaaaaa"));
  EXPECT_EQ(process.cwd, "/opt");
  EXPECT_EQ(process.user, "0");
  EXPECT_FALSE(process.terminal);
  EXPECT_EQ(process.attributes.umask, 022U);
  EXPECT_TRUE(process.attributes.owns_created_cwd);
  ASSERT_EQ(process.attributes.limits.size(), 1U);
  const spec::ResourceLimit& descriptors = process.attributes.limits[0];
  EXPECT_EQ(descriptors.resource, RLIMIT_NOFILE);
  EXPECT_EQ(descriptors.soft, std::min<std::uint64_t>(descriptors.hard, 4096));
}

TEST_F(Plan, AnExecIsKilledBeforeTheMainCommand) {
  const spec::Process main = plan().process;
  const spec::Process exec = exec_process(record, {.args = {"ls"}, .cwd = "below"});
  EXPECT_EQ(exec.cwd, "/opt/below");
  EXPECT_EQ(exec.user, "0");
  EXPECT_GT(main.attributes.oom_score_adjustment.value(), 0);
  EXPECT_GT(exec.attributes.oom_score_adjustment, main.attributes.oom_score_adjustment);
}

TEST_F(Plan, Limits) {
  spec::Limits limits = plan().limits;
  EXPECT_FALSE(limits.memory || limits.cpu_quota);
  EXPECT_EQ(limits.pids, 4096);
  EXPECT_TRUE(limits.pids_is_default);

  config.mem_limit = "512m";
  config.cpus = 1.5;
  config.pids_limit = 64;
  limits = plan().limits;
  EXPECT_EQ(limits.memory, 512 << 20);
  EXPECT_EQ(limits.cpu_quota, 150'000);
  EXPECT_EQ(limits.cpu_period, 100'000);
  EXPECT_EQ(limits.pids, 64);
  EXPECT_FALSE(limits.pids_is_default);
}

TEST_F(Plan, CapabilitiesReachTheSetsAndTheSeccompProfile) {
  config.cap_drop = {"ALL"};
  config.cap_add = {"SYS_ADMIN"};
  const spec::Spec spec = plan();
  EXPECT_EQ(spec.security.capabilities, capability(CAP_SYS_ADMIN));
  EXPECT_EQ(spec.security.sets.effective, capability(CAP_SYS_ADMIN));
  EXPECT_EQ(spec.security.sets.permitted, capability(CAP_SYS_ADMIN));
  EXPECT_EQ(spec.security.sets.inheritable | spec.security.sets.ambient, 0U);
  EXPECT_EQ(action_for(spec, "mount"), SECCOMP_RET_ALLOW);
  EXPECT_EQ(action_for(spec, "chroot"), SECCOMP_RET_ERRNO | EPERM);
}

TEST_F(Plan, SecurityOptions) {
  config.security_opt = {"seccomp=unconfined", "no-new-privileges=false"};
  const spec::Security security = plan().security;
  EXPECT_FALSE(security.seccomp);
  EXPECT_FALSE(security.no_new_privileges);
  EXPECT_TRUE(security.new_keyring);

  config.security_opt = {"seccomp=" + host.write("own.json", R"({"defaultAction": "SCMP_ACT_LOG",
      "syscalls": [{"names": ["mkdir"], "action": "SCMP_ACT_TRAP"}]})")};
  EXPECT_EQ(action_for(plan(), "mkdir"), SECCOMP_RET_TRAP);
  EXPECT_EQ(action_for(plan(), "mount"), SECCOMP_RET_LOG);
}

TEST_F(Plan, OnlyATrustedImageLoosensItsSandbox) {
  config.cap_drop = {"SYS_CHROOT"};
  record.image_config.labels = {{images::label::seccomp, "browser"},
                                {images::label::shm_size, "1g"}};
  EXPECT_EQ(action_for(plan(), "chroot"), SECCOMP_RET_ERRNO | EPERM);
  EXPECT_THAT(mounts_of(plan(), "/dev/shm").at(0), testing::HasSubstr("size=67108864,"));

  record.image_trusted = true;
  EXPECT_EQ(action_for(plan(), "chroot"), SECCOMP_RET_ALLOW);
  EXPECT_THAT(mounts_of(plan(), "/dev/shm").at(0), testing::HasSubstr("size=1073741824,"));

  config.security_opt = {"seccomp=builtin"};
  config.shm_size = "1m";
  EXPECT_EQ(action_for(plan(), "chroot"), SECCOMP_RET_ERRNO | EPERM);
  EXPECT_THAT(mounts_of(plan(), "/dev/shm").at(0), testing::HasSubstr("size=1048576,"));
}

TEST_F(Plan, Privileged) {
  config.privileged = true;
  const spec::Spec spec = plan();
  EXPECT_NE(spec.security.sets.effective & capability(CAP_SYS_ADMIN), 0U);
  EXPECT_FALSE(spec.security.seccomp);
  EXPECT_FALSE(spec.security.no_new_privileges);
  EXPECT_FALSE(spec.allowed_devices);
  EXPECT_THAT(spec.masked_paths, IsEmpty());
  EXPECT_THAT(spec.read_only_paths, IsEmpty());
  EXPECT_THAT(devices_of(spec), Not(Contains("/dev/console")));
  EXPECT_THAT(mounts_of(spec, "/sys"),
              ElementsAre(StartsWith("/sys sysfs: rw,"), StartsWith("/sys/fs/cgroup cgroup: rw,")));
}

TEST_F(Plan, AnIdRangeMapsTheLayersAndEveryBindButADevice) {
  config.mounts = {host.path() + ":/data", "/dev/null:/null"};
  spec::Spec spec = plan();
  EXPECT_FALSE(spec.user_namespace);
  EXPECT_FALSE(spec.root.overlay->id_mapped);
  EXPECT_THAT(mounts_of(spec), Not(Contains(testing::HasSubstr("idmap"))));

  map_to_id_range(500'000, spec);
  EXPECT_EQ(spec.user_namespace.value().uids, (IdMap{{0, 500'000, 65536}}));
  EXPECT_EQ(spec.user_namespace->gids, spec.user_namespace->uids);
  EXPECT_TRUE(spec.root.overlay->id_mapped);
  EXPECT_THAT(mounts_of(spec, "/data"), ElementsAre(EndsWith(" rbind,ridmap")));
  EXPECT_THAT(mounts_of(spec, "/etc/hosts"), ElementsAre(EndsWith(",ridmap")));
  EXPECT_THAT(mounts_of(spec, "/null"), ElementsAre("/null bind:/dev/null rbind"));
}

TEST_F(Plan, ABindIsRecursiveAndComesAfterItsParent) {
  config.mounts = {"/usr:/data/inner:ro", "/var:/data"};
  EXPECT_THAT(mounts_of(plan(), "/data"),
              ElementsAre("/data bind:/var rbind", "/data/inner bind:/usr rbind,rro"));
  // Records and `inspect` keep their own form.
  EXPECT_THAT(record.settings.mounts.at(1).options, ElementsAre("ro", "idmap"));
}

TEST_F(Plan, AMountReplacesTheStandardOnesThatItHides) {
  config.mounts = {"/dev:/dev"};
  EXPECT_THAT(mounts_of(plan(), "/dev"), ElementsAre("/dev bind:/dev rbind"));
}

TEST_F(Plan, Tmpfs) {
  config.tmpfs = {"/run:exec,size=1m"};
  EXPECT_THAT(mounts_of(plan(), "/run"),
              ElementsAre("/run tmpfs: mode=1777,nosuid,nodev,noexec,exec,size=1m"));
  for (const std::string option : {"remount", "tmpcopyup", "rshared", "idmap"}) {
    config.tmpfs = {"/run:" + option};
    EXPECT_REFUSED(plan(), "the tmpfs on '/run' can have only") << option;
  }
}

TEST_F(Plan, ADeviceGetsANodeAndARule) {
  config.devices = {"/dev/zero:/dev/other:rw"};
  const spec::Spec spec = plan();
  EXPECT_EQ(spec.devices.back().path, "/dev/other");
  EXPECT_EQ(spec.devices.back().host_path, "/dev/zero");
  EXPECT_EQ(spec.allowed_devices.value().back(), (spec::DeviceRule{'c', 1, 5, "rw"}));
}

TEST_F(Plan, ReadOnlyCoversTheRootAndTheFilesInEtc) {
  config.read_only = true;
  EXPECT_TRUE(plan().root.read_only);
  EXPECT_THAT(mounts_of(plan(), "/etc"),
              ElementsAre(EndsWith(",ro,dest-nofollow"), EndsWith(",ro,dest-nofollow"),
                          EndsWith(",ro,dest-nofollow")));
}

TEST_F(Plan, OnlyTheHostsNetworkIsShared) {
  for (const char* mode : {"none", "limited", "unrestricted"}) {
    config.network = mode;
    const spec::Spec spec = plan();
    EXPECT_TRUE(spec.namespaces.creates(CLONE_NEWNET)) << mode;
    EXPECT_EQ(spec.sysctls.at("net/ipv4/ip_unprivileged_port_start"), "0") << mode;
    EXPECT_NE(spec.security.capabilities & capability(CAP_NET_RAW), 0U) << mode;
  }
  config.network = "host";
  const spec::Spec spec = plan();
  EXPECT_FALSE(spec.namespaces.has(CLONE_NEWNET));
  EXPECT_THAT(spec.sysctls, IsEmpty());
  EXPECT_EQ(spec.security.capabilities & capability(CAP_NET_RAW), 0U);
}

TEST_F(Plan, TheUsersChoicesWinOverTheImages) {
  record.image_config.user = "app";
  record.image_config.working_dir = "/srv";
  record.image_config.env = {"A=image", "B=image", "FROM_THE_HOST"};
  config.working_dir = "";
  EXPECT_EQ(plan().process.user, "app");
  EXPECT_EQ(plan().process.cwd, "/srv");

  config.user = "7:8";
  config.working_dir = "/work/../home";
  config.hostname = "db";
  config.environment = {{"A", "user"}, {"C", "x=y"}};
  const spec::Spec spec = plan();
  EXPECT_EQ(spec.process.user, "7:8");
  EXPECT_EQ(spec.process.cwd, "/home");
  EXPECT_EQ(spec.hostname, "db");
  EXPECT_THAT(spec.process.env,
              ElementsAre(StartsWith("PATH="), "HOSTNAME=db", "A=user", "B=image", "C=x=y"));
}

TEST_F(Plan, EntrypointAndCommand) {
  record.image_config.entrypoint = {"entry"};
  record.image_config.cmd = {"cmd"};
  EXPECT_THAT(plan().process.args, ElementsAre("entry", "tail", "-f", "/dev/null"));
  config.default_command = "";
  EXPECT_THAT(plan().process.args, ElementsAre("entry", "cmd"));
  config.entrypoint = "other";
  EXPECT_THAT(plan().process.args, ElementsAre("other"));
  config.entrypoint = "";
  config.default_command = "sh -c 'a b'";
  EXPECT_THAT(plan().process.args, ElementsAre("sh", "-c", "a b"));
}

TEST_F(Plan, TheAgentLayoutIsPinnedAndMostlyReadOnly) {
  EXPECT_THAT(plan().pinned_paths, IsEmpty());
  config.agent = true;
  const spec::Spec spec = plan();
  EXPECT_THAT(spec.pinned_paths, ElementsAre("/mnt", "/mnt/agents"));
  const Words mounts = mounts_of(spec, "/mnt/agents");
  ASSERT_GT(mounts.size(), 2U);
  EXPECT_THAT(mounts.front(), StartsWith("/mnt/agents bind:/store/"));
  EXPECT_THAT(mounts.front(), EndsWith(" rbind,rnosuid,rnodev"));
  EXPECT_THAT(Words(mounts.begin() + 1, mounts.end() - 1),
              testing::Each(EndsWith(" rbind,rro,rnosuid,rnodev")));
  EXPECT_THAT(mounts.back(), EndsWith(" tmpfs: mode=1777,ro,nosuid,nodev,mode=755"));
}

TEST_F(Plan, AStoppedSandboxCanBeWrittenOnlyWhereFilesPersist) {
  config.mounts = {"/var:/data"};
  config.tmpfs = {"/run"};
  record.settings = make_settings(config);
  EXPECT_THAT(mounts_of(plan_stored_files(record, "/box", location)),
              ElementsAre("/data bind:/var rbind", "/run tmpfs: mode=1777,nosuid,nodev,noexec,ro",
                          "/etc/hostname bind:/box/hostname ro,dest-nofollow",
                          "/etc/hosts bind:/box/hosts ro,dest-nofollow",
                          "/etc/resolv.conf bind:/box/resolv.conf ro,dest-nofollow"));
}

TEST(ContainerId, NeverMakesAHostnameThatIsANumber) {
  // One random id in 281 would.
  for (int draw = 0; draw < 10'000; ++draw) {
    const std::string id = new_container_id();
    ASSERT_EQ(id.size(), id_length);
    ASSERT_FALSE(parse_integer<std::uint64_t>(id.substr(0, short_id_length))) << id;
  }
}

}  // namespace
}  // namespace hutch::sandbox
