#include <archive.h>
#include <archive_entry.h>

#include <filesystem>

#include "base/error.hpp"
#include "tests/integration/agent/fixture.hpp"

namespace hutch::test {
namespace {

using Workspace = AgentTest;

TEST_F(Workspace, IsTheDefaultDirectoryAndHasTheLayout) {
  EXPECT_THAT(run_once({"--agent"}, sh("pwd; ls")),
              Prints("/mnt/agents\nmemories\nplugins\nskills\nupload\n"));
  EXPECT_THAT(run_once({"--agent", "-w", "/opt"}, {"pwd"}), Prints("/opt\n"));
  EXPECT_THAT(run_once({}, {"test", "-e", "/mnt/agents"}), Exits(1));
  EXPECT_THAT(run_once({"--agent", "--read-only"}, {"touch", "file"}), Succeeds());
}

TEST_F(Workspace, AnyUserOfTheImageCanWrite) {
  REQUIRE_MANY_IDS();
  EXPECT_THAT(
      visit("job", "mkdir -m 700 own; echo secret >own/file; stat -c %u own", {"-u", "app"}),
      Prints("1000\n"));
  store.must({"workspace", "get", "job", "own/file", host / "file"});
  EXPECT_EQ(host.read("file"), "secret\n");
  EXPECT_THAT(hutch({"workspace", "rm", "job"}), Succeeds());
  EXPECT_THAT(store.entries("images/scratch"), IsEmpty());
}

TEST_F(Workspace, SurvivesRemovalAndAChangeOfImageAndIsNotShared) {
  const std::string id = "../a session/with: odd ✓ text";
  EXPECT_THAT(visit(id, "echo kept >notes; echo lost >/lost"), Succeeds());
  load_variant(store, "other", {{"marker", S_IFREG | 0644, "other\n"}});
  EXPECT_THAT(
      hutch(Words{"run", "--rm", "--name", id, "other"} + sh("cat notes /marker; test ! -e /lost")),
      Prints("kept\nother\n"));
  EXPECT_THAT(visit("neighbour", "test -e notes"), Exits(1));
  EXPECT_THAT(workspaces(), ElementsAre(id, "neighbour"));
}

TEST_F(Workspace, SurvivesTheDeathOfEverythingWithItsResources) {
  store.must({"memory-store", "create", "notes"});
  host.write("pdf/SKILL.md", "skill\n");
  host.write("kit/scripts/go", "plugin\n");
  Subprocess client(store.command(
      Words{"run", "--rm", "--name", "job", "--upload", host.write("brief", "upload\n"), "--skill",
            host / "pdf", "--plugin", host / "kit", "--memory-store", "notes:rw", "probe"} +
      sh("echo work >file; echo memory >memories/notes/file; echo written; sleep 1000")));
  client.await_output("written");
  client.signal(SIGKILL);
  kill_supervisor("job");
  for (const char* source : {"brief", "pdf", "kit"}) {
    std::filesystem::remove_all(host / source);
  }
  ASSERT_TRUE(eventually([&] { return sandboxes().empty(); }));

  EXPECT_THAT(run_once({"--name", "job"}, sh("cat file upload/brief skills/pdf/SKILL.md "
                                             "plugins/kit/scripts/go memories/notes/file && "
                                             "touch memories/notes/file")),
              Prints("work\nupload\nskill\nplugin\nmemory\n"));
  EXPECT_THAT(column({"memory-store", "log", "notes"}, "session_id"), ElementsAre("job"));
}

TEST_F(Workspace, OfAnUnnamedDisposableSessionGoesWithIt) {
  EXPECT_THAT(run_once({"--agent"}, {"touch", "file"}), Succeeds());
  EXPECT_THAT(store.entries("workspaces"), IsEmpty());
  const std::string id = start({"--agent", "--rm"});
  EXPECT_EQ(workspaces().size(), 1);
  kill_supervisor(id);
  EXPECT_TRUE(eventually([&] { return workspaces().empty(); }));
}

TEST_F(Workspace, AFailedStartLeavesNoNewOneAndKeepsAnOldOne) {
  EXPECT_THAT(run_once({"--agent", "--name", "job"}, {"nothing"}), Exits(127));
  EXPECT_THAT(workspaces(), IsEmpty());
  EXPECT_THAT(visit("job", "echo kept >file"), Succeeds());
  EXPECT_THAT(run_once({"--agent", "--name", "job"}, {"nothing"}), Exits(127));
  EXPECT_THAT(visit("job", "cat file"), Prints("kept\n"));
}

TEST_F(Workspace, IsRemovedOnlyWithoutASandboxOrByForce) {
  start_session("job");
  prepare("job", "touch file");
  EXPECT_THAT(hutch({"workspace", "rm", "job"}), Fails(125, "has a sandbox"));
  EXPECT_THAT(hutch({"workspace", "rm", "-f", inspect("job").text("/id").substr(0, 2)}),
              Fails(125, "no session"));
  EXPECT_THAT(hutch({"workspace", "rm", "-f", "job"}), Prints("job\n"));
  EXPECT_THAT(sandboxes(), IsEmpty());
  EXPECT_THAT(hutch({"workspace", "rm", "job"}), Fails(125, "no session 'job'"));
  EXPECT_THAT(visit("job", "test -e file"), Exits(1));
}

TEST_F(Workspace, IsReadFromTheHostWithoutFollowingLinksOut) {
  const std::string secret = host.write("outside/secret", "of the host");
  EXPECT_THAT(visit("job", "mkdir tree; echo leaf >tree/leaf; ln -s tree/leaf inner; ln -s " +
                               secret + " tree/absolute; ln -s " + host / "outside" +
                               " directory; ln -s ../session.json relative; mkfifo pipe"),
              Succeeds());
  const auto get = [&](const std::string& path) {
    return hutch({"workspace", "get", "job", path, host / "got/"});
  };
  for (const char* path : {"tree/absolute", "directory/secret", "relative", "../session.json"}) {
    EXPECT_THAT(get(path), Fails(125, "No such file")) << path;
  }
  EXPECT_THAT(get("pipe"), Fails(125, "is not a file"));
  EXPECT_FALSE(host.has("got"));

  EXPECT_THAT(get("/mnt/agents/inner"), Succeeds());
  EXPECT_EQ(host.read("got/inner"), "leaf\n");
  EXPECT_THAT(get("tree"), Succeeds());
  EXPECT_EQ(host.read("got/tree/leaf"), "leaf\n");
  EXPECT_TRUE(std::filesystem::is_symlink(host / "got/tree/absolute"));
}

TEST_F(Workspace, OfAStoppedSandboxTakesCopies) {
  start_session("job");
  store.must({"stop", "-t0", "job"});
  EXPECT_THAT(hutch({"cp", host.write("file", "in"), "job:/mnt/agents"}), Succeeds());
  EXPECT_THAT(hutch({"cp", host / "file", "job:/mnt/agents/upload"}), Fails(125, "Read-only"));
  store.must({"rm", "job"});
  EXPECT_THAT(visit("job", "cat file"), Prints("in"));
}

TEST_F(Workspace, TakesMountsThatHideNoPartOfIt) {
  host.write("project/file", "mounted");
  const std::string source = host / "project:";
  EXPECT_THAT(visit("job", "cat project/file", {"-v", source + "/mnt/agents/project"}),
              Prints("mounted"));
  for (const char* place :
       {"/mnt", "/mnt/agents", "/mnt/agents/skills/x", "/mnt/agents/memories"}) {
    EXPECT_THAT(visit("job", "true", {"-v", source + place}), Fails(125, "would hide"));
  }
  load_variant(store, "linked", {symlink_at("mnt", "/tmp")});
  EXPECT_THAT(hutch({"run", "--rm", "--agent", "linked", "true"}), Fails(125, "it is a link"));
}

class Resources : public AgentTest {
 protected:
  [[nodiscard]] std::string zip(const std::string& name,
                                const std::vector<ImageFile>& files) const {
    const std::unique_ptr<archive, int (*)(archive*)> writer(::archive_write_new(),
                                                             ::archive_write_free);
    ::archive_write_set_format_zip(writer.get());
    ::archive_write_set_options(writer.get(), "compression=store");
    EXPECT_EQ(::archive_write_open_filename(writer.get(), (host / name).c_str()), ARCHIVE_OK);
    for (const ImageFile& file : files) {
      archive_entry* entry = ::archive_entry_new();
      ::archive_entry_set_pathname(entry, file.path.c_str());
      ::archive_entry_set_mode(entry, file.mode);
      const bool is_link = S_ISLNK(file.mode);
      const std::string data = is_link ? "" : file.content;
      ::archive_entry_set_symlink(entry, is_link ? file.content.c_str() : nullptr);
      ::archive_entry_set_size(entry, static_cast<la_int64_t>(data.size()));
      ::archive_write_header(writer.get(), entry);
      ::archive_write_data(writer.get(), data.data(), data.size());
      ::archive_entry_free(entry);
    }
    return host / name;
  }
};

TEST_F(Resources, StayReadOnlyAndInPlaceForRoot) {
  store.must({"memory-store", "create", "facts", "--from", host.make_directory("facts")});
  host.write("pdf/SKILL.md", "skill");
  start_session("job", {"--upload", host.write("brief", "upload"), "--skill", host / "pdf",
                        "--plugin", "kit=" + host / "pdf", "--memory-store", "facts"});
  for (const std::string place :
       {"upload", "skills", "skills/pdf", "plugins", "plugins/kit", "memories", "memories/facts"}) {
    EXPECT_THAT(exec("job", {"touch", place + "/new"}), Fails(1, "Read-only")) << place;
    EXPECT_THAT(exec("job", {"mv", place, place + "2"}), Exits(1)) << place;
    EXPECT_THAT(exec("job", sh(fmt::format("umount {0} || mount -o remount,rw {0}", place))),
                Not(Succeeds()));
  }
  EXPECT_THAT(exec("job", {"mv", "/mnt", "/moved"}), Fails(1, "busy"));
  EXPECT_THAT(exec("job", {"mv", "/mnt/agents", "/mnt/moved"}), Fails(1, "busy"));
  EXPECT_THAT(exec("job", sh("ln upload/brief mine || echo more >>upload/brief")), Not(Succeeds()));
  EXPECT_THAT(exec("job", sh("cat upload/brief skills/pdf/* plugins/kit/*")),
              Prints("uploadskillskill"));
}

TEST_F(Resources, AnUploadAppearsAtOnceAndWhole) {
  start_session("job");
  host.write("data/private", "one", 0600);
  EXPECT_THAT(hutch({"upload", "job", host / "data/", host.write("a b", "two")}),
              Prints("/mnt/agents/upload/data\n/mnt/agents/upload/a b\n"));
  EXPECT_THAT(exec("job", sh("cat upload/data/private 'upload/a b'; stat -c %a upload/data/*")),
              Prints("onetwo644\n"));
  store.must({"upload", "job", host.write("again/data", "a file now")});
  EXPECT_THAT(exec("job", {"cat", "upload/data"}), Prints("a file now"));

  EXPECT_THAT(hutch({"upload", "job", host / "nothing"}), Fails(125, "No such file"));
  EXPECT_THAT(hutch({"upload", "job", "/dev/null"}), Fails(125, "neither a regular file"));
  EXPECT_THAT(hutch({"upload", "job", store.root() + "/.."}), Fails(125, "holds the store"));
  EXPECT_THAT(hutch({"upload", start(), host / "data"}), Fails(125, "has no workspace"));
  EXPECT_THAT(exec("job", {"ls", "-A", "upload"}), Prints("a b\ndata\n"));
}

TEST_F(Resources, ANameInUseChangesNothing) {
  start_session("job", {"--upload", host.write("brief", "first")});
  EXPECT_THAT(visit("job", "true", {"--upload", host.write("brief", "second")}),
              Fails(125, "in use"));
  EXPECT_THAT(exec("job", {"cat", "upload/brief"}), Prints("first"));
}

TEST_F(Resources, AStartThatFailsChangesNothing) {
  store.must({"memory-store", "create", "notes"});
  host.write("pdf/SKILL.md", "");
  EXPECT_THAT(
      visit("job", "true", {"--upload", host.write("brief", "first"), "--memory-store", "notes"}),
      Succeeds());
  EXPECT_THAT(run_once({"--name", "job", "--upload", host.write("brief", "second"), "--skill",
                        host / "pdf", "--memory-store", "notes:rw"},
                       {"nothing"}),
              Exits(127));
  EXPECT_THAT(visit("job", "cat upload/brief; ls skills; ! touch memories/notes/file"),
              Prints("first"));
  store.must({"workspace", "get", "job", "/mnt/agents/upload/brief", host / "got/"});
  store.must({"workspace", "get", "job", "upload", host / "got/"});
  EXPECT_EQ(host.read("got/brief") + host.read("got/upload/brief"), "firstfirst");
}

TEST_F(Resources, SkillsAreFrozenWhenTheSessionIsCreated) {
  const Words flags = {"--skill", host / "pdf"};
  host.write("pdf/SKILL.md", "first");
  EXPECT_THAT(visit("job", "cat skills/pdf/SKILL.md", flags), Prints("first"));
  host.write("pdf/SKILL.md", "second");
  EXPECT_THAT(visit("job", "cat skills/pdf/SKILL.md", flags), Prints("first"));
  EXPECT_THAT(visit("new", "cat skills/pdf/SKILL.md", flags), Prints("second"));
}

TEST_F(Resources, InAConfigFileAreFoundFromThere) {
  host.write("a=b/brief", "upload ");
  host.write("a=b/pdf/SKILL.md", "skill ");
  const std::string file =
      host.write("a=b/agent.yaml", "{uploads: [brief], skills: [pdf], plugins: [kit=./pdf]}");
  EXPECT_THAT(run_once({"--config", file}, sh("cat upload/brief skills/pdf/* plugins/kit/*")),
              Prints("upload skill skill "));
}

TEST_F(Resources, ComeFromZipsWithOrWithoutAFolder) {
  const ImageFile script{"wrapped/scripts/run", S_IFREG | 0700, "#!/bin/sh\necho ran\n"};
  const Words flags = {
      "--skill",  zip("flat.zip", {{"SKILL.md", S_IFREG | 0600, "flat\n"}}),
      "--skill",  "named=" + zip("any.zip", {{"wrapped/SKILL.md"}, script, {"__MACOSX/._x"}}),
      "--plugin", zip("kit.zip", {{"skills/a/SKILL.md"}, {"skills/b/SKILL.md"}})};
  EXPECT_THAT(visit("job",
                    "cat skills/flat/SKILL.md; skills/named/scripts/run; ls plugins/kit/skills; "
                    "stat -c %a skills/flat skills/flat/SKILL.md",
                    flags),
              Prints("flat\nran\na\nb\n755\n644\n"));
}

TEST_F(Resources, BadOnesAreRefusedWithTheReason) {
  const ImageFile skill{"SKILL.md", S_IFREG | 0644, "the text of the skill"};
  host.write("bare/README", "");
  host.write("two/SKILL.md", "");
  host.write("two/more/SKILL.md", "");
  host.make_link("linked/SKILL.md", "/etc/passwd");
  (void)zip("good.zip", {skill});
  std::string damaged = host.read("good.zip");
  damaged[damaged.find("text")] = 'T';
  const std::vector<std::pair<std::string, std::string>> cases = {
      {host / "missing", "No such file"},
      {host / "bare", "no regular file SKILL.md"},
      {host / "linked", "no regular file SKILL.md"},
      {host / "two", "2 files named SKILL.md"},
      {host.write("text.zip", "no zip"), "cannot be read as a zip"},
      {host.write("cut.zip", damaged.substr(0, 60)), "cannot be read as a zip"},
      {host.write("damaged.zip", damaged), "CRC"},
      {zip("up.zip", {skill, {"a/../../escaped"}}), "leads out"},
      {zip("absolute.zip", {skill, {host / "escaped"}}), "leads out"},
      {zip("link.zip", {skill, symlink_at("link", "/etc")}), "a link or a special file"},
      {zip("twice.zip", {skill, skill}), "File exists"},
      {"..=" + host / "good.zip", "the name '..' must be"},
      {"=" + host / "good.zip", "the name '' must be"},
      {host / "a b", "NAME=PATH"}};
  for (const auto& [argument, reason] : cases) {
    EXPECT_THAT(visit("job", "true", {"--skill", argument}), Fails(125, reason));
  }
  EXPECT_THAT(visit("job", "true", {"--plugin", host.make_directory("none")}), Fails(125, "empty"));
  EXPECT_THAT(visit("job", "true", {"--skill", host / "good.zip", "--skill", "good=/other"}),
              Fails(125, "another is named 'good'"));
  EXPECT_THAT(workspaces(), IsEmpty());
  EXPECT_THAT(store.entries("images/scratch"), IsEmpty());
  EXPECT_FALSE(host.has("escaped"));
}

}  // namespace
}  // namespace hutch::test
