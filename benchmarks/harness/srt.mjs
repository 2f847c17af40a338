// srt as a library, initialised once. A line in is a list of scripts to run at once.
// A line out has the seconds, exit code and output of each.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createInterface } from 'node:readline'

const [library, settings] = process.argv.slice(2)
const { SandboxManager } = await import(library)
await SandboxManager.initialize(JSON.parse(settings))

async function run(script) {
  const began = performance.now()
  const child = spawn(await SandboxManager.wrapWithSandbox(script), { shell: true, stdio: ['ignore', 'pipe', 'pipe'] })
  const chunks = []
  for (const stream of [child.stdout, child.stderr]) stream.on('data', chunk => chunks.push(chunk))
  const [code] = await once(child, 'close')
  SandboxManager.cleanupAfterCommand()
  return [(performance.now() - began) / 1000, code, Buffer.concat(chunks).toString()]
}

for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await Promise.all(JSON.parse(line).map(run))))
}
await SandboxManager.reset()
