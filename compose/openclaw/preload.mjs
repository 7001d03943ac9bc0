// Loaded before OpenClaw, so that its prompts name neither this machine nor the day of the run.
import { syncBuiltinESMExports } from "node:module";
import os from "node:os";

os.hostname = () => "memrepro";
os.release = () => "generic";
syncBuiltinESMExports();

// Moved rather than stopped: its timeouts and locks count on the clock.
const realNow = Date.now;
const shift = Date.parse(process.env.MEMREPRO_CLOCK) - realNow();
Date.now = () => realNow() + shift;
globalThis.Date = new Proxy(Date, {
  construct: (real, given, derived) => Reflect.construct(real, given.length ? given : [Date.now()], derived),
});
