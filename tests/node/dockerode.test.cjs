// tests/engine runs this under `hutch serve`.
const assert = require("node:assert/strict");
const { once } = require("node:events");
const { PassThrough } = require("node:stream");
const { text } = require("node:stream/consumers");
const { test } = require("node:test");
const Docker = require("dockerode");

const IMAGE = "hutch:busybox";
const docker = new Docker();

async function stdoutAndStderr(stream) {
  const parts = [new PassThrough(), new PassThrough()];
  docker.modem.demuxStream(stream, ...parts);
  await once(stream, "end");
  return Promise.all(parts.map((part) => text(part.end())));
}

test("runs a container", async () => {
  const output = new PassThrough();
  const [result, container] = await docker.run(IMAGE, ["sh", "-c", "echo hi; exit 3"], output);
  assert.deepEqual([result.StatusCode, await text(output)], [3, "hi\r\n"]);
  await container.remove();
  await assert.rejects(container.start(), { statusCode: 404 });
});

test("attaches with stdin", async () => {
  const container = await docker.createContainer({
    name: "sorter",
    Image: IMAGE,
    Cmd: ["sh", "-c", "sort; echo sorted >&2"],
    OpenStdin: true,
    StdinOnce: true,
  });
  const streams = { stream: true, stdin: true, stdout: true, stderr: true };
  const stream = await container.attach({ hijack: true, ...streams });
  await container.start();
  assert.deepEqual(await stdoutAndStderr(stream.end("b\na\n")), ["a\nb\n", "sorted\n"]);
  await container.remove({ force: true });
});

test("runs commands side by side", async () => {
  const container = await docker.createContainer({ Image: IMAGE, Cmd: ["sleep", "3600"] });
  await container.start();
  await assert.rejects(container.start(), { statusCode: 304 });
  const run = async (number) => {
    const exec = await container.exec({
      Cmd: ["sh", "-c", "read code; echo $code; exit $code"],
      AttachStdin: true,
      AttachStdout: true,
    });
    const stream = await exec.start({ hijack: true, stdin: true });
    const [stdout] = await stdoutAndStderr(stream.end(`${number}\n`));
    assert.deepEqual([stdout, (await exec.inspect()).ExitCode], [`${number}\n`, number]);
  };
  await Promise.all(Array.from({ length: 20 }, (_, number) => run(number)));
  await container.remove({ force: true });
});
