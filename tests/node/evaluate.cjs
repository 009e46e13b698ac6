// Lets a test in Python use clients that exist only for Node.js. Each line in is a JSON pair: the
// body of an async function, and its named arguments. Each line out is its result or its error.
const AsyncFunction = (async () => {}).constructor;

async function evaluate(body, values) {
  try {
    const names = ["require", ...Object.keys(values)];
    const result = await new AsyncFunction(...names, body)(require, ...Object.values(values));
    return { result: result ?? null };
  } catch (error) {
    return { error: error.stack ?? String(error) };
  }
}

require("node:readline")
  .createInterface({ input: process.stdin })
  .on("line", async (line) => console.log(JSON.stringify(await evaluate(...JSON.parse(line)))))
  .on("close", () => process.exit());
