// tests/engine runs this under `hutch serve`, and then checks that nothing is left. So it stops only
// the containers whose stopping it tests.
const assert = require("node:assert/strict");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { text } = require("node:stream/consumers");
const { after, test } = require("node:test");
const { DockerComposeEnvironment, GenericContainer, Network, Wait } = require("testcontainers");

const IMAGE = "hutch:busybox";
// It is slow to start, so a wait that returned too soon would show.
const WEB = "sleep 0.3; echo hello >/tmp/index.html; httpd -h /tmp; echo ready; exec sleep 3600";

// The stream of a log does not keep Node.js running.
const timer = setInterval(() => {}, 1000);
after(() => clearInterval(timer));

const container = (script) => new GenericContainer(IMAGE).withCommand(["sh", "-c", script]);
const urlOf = (web) => `http://${web.getHost()}:${web.getMappedPort(80)}/`;
const page = async (web) => (await fetch(urlOf(web))).text();

function directoryWith(files) {
  const directory = fs.mkdtempSync(path.join(os.tmpdir(), "files-"));
  for (const [name, content] of Object.entries(files)) {
    fs.writeFileSync(path.join(directory, name), content);
  }
  return directory;
}

for (const [name, strategy] of Object.entries({
  "listening ports": Wait.forListeningPorts(),
  "a log message": Wait.forLogMessage("ready"),
  "a health check": Wait.forHealthCheck(),
  HTTP: Wait.forHttp("/", 80).forStatusCode(200).withReadTimeout(100),
  "a command": Wait.forSuccessfulCommand("wget -qO- 127.0.0.1"),
  "all of two": Wait.forAll([Wait.forListeningPorts(), Wait.forLogMessage("ready")]),
})) {
  test(`waits for ${name}`, async () => {
    const web = await container(WEB)
      .withExposedPorts(80)
      .withHealthCheck({ test: ["CMD-SHELL", "wget -qO- 127.0.0.1"], interval: 100, retries: 1000 })
      .withWaitStrategy(strategy)
      .start();
    assert.equal(await page(web), "hello\n");
  });
}

test("waits for a container that runs once", async () => {
  const job = await container("echo done").withWaitStrategy(Wait.forOneShotStartup()).start();
  assert.equal(await text(await job.logs()), "done\n");
  await assert.rejects(container("exit 1").withWaitStrategy(Wait.forOneShotStartup()).start());
});

test("copies files before the start and after", async () => {
  const directory = directoryWith({ a: "from a file\n" });
  const box = await container("cat /in/a /tree/a /in/b >/seen; echo ready; exec sleep 3600")
    .withCopyFilesToContainer([{ source: path.join(directory, "a"), target: "/in/a" }])
    .withCopyDirectoriesToContainer([{ source: directory, target: "/tree" }])
    .withCopyContentToContainer([{ content: "from a text\n", target: "/in/b" }])
    .withWaitStrategy(Wait.forLogMessage("ready"))
    .start();
  const script = "#!/bin/sh\ncat /seen; echo problem >&2; exit 3";
  await box.copyContentToContainer([{ content: script, target: "/show", mode: 0o755 }]);
  const { stdout, stderr, exitCode } = await box.exec(["/show"]);
  assert.deepEqual(
    [stdout, stderr, exitCode],
    ["from a file\nfrom a file\nfrom a text\n", "problem\n", 3],
  );
  assert.match(await text(await box.copyArchiveFromContainer("/seen")), /from a text/);
});

test("finds a container on a network by its alias, also after a restart", async () => {
  const network = await new Network().start();
  const web = await container(WEB)
    .withNetwork(network)
    .withNetworkAliases("web")
    .withExposedPorts(80)
    .start();
  const client = await container("exec sleep 3600").withNetwork(network).start();
  await web.restart();
  assert.equal((await client.exec(["wget", "-qO-", "web"])).stdout, "hello\n");
  assert.equal(await page(web), "hello\n");
  await Promise.all([web.stop(), client.stop()]);
  await network.stop();
});

test("builds an image", async () => {
  const context = directoryWith({ Dockerfile: `FROM ${IMAGE}\nRUN echo built >/note\n` });
  const image = await GenericContainer.fromDockerfile(context).build();
  const box = await image.withCommand(["sleep", "3600"]).start();
  assert.equal((await box.exec(["cat", "/note"])).stdout, "built\n");
});

test("brings up a Compose file", async () => {
  const web = { image: IMAGE, command: ["sh", "-c", WEB], ports: [80], volumes: ["data:/data"] };
  const project = JSON.stringify({ services: { web }, volumes: { data: {} } });
  const directory = directoryWith({ "compose.yaml": project });
  const environment = await new DockerComposeEnvironment(directory, "compose.yaml").up();
  assert.equal(await page(environment.getContainer("web-1")), "hello\n");
});
