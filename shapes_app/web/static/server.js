// Talking to the server, which alone knows the rules.

const SLOW_MILLISECONDS = 600;

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

const sign = document.getElementById("slow");
const slowRequests = new Set();
let isLost = false;

/** Fires the window's event `reconnected` once the server answers again. */
async function watchForReturn() {
  if (isLost) return;
  isLost = true;
  do await pause(1000);
  while (!(await fetch("/api/options").catch(() => null))?.ok);
  isLost = false;
  dispatchEvent(new Event("reconnected"));
}

function request(body, method) {
  if (body instanceof Blob) return { method, body };
  return { method, headers: body && { "Content-Type": "application/json" }, body: body && JSON.stringify(body) };
}

/** A `fetch` that shows a sign while it, or any other, is slow. */
async function send(address, options) {
  const timer = setTimeout(() => {
    slowRequests.add(timer);
    sign.hidden = false;
  }, SLOW_MILLISECONDS);
  try {
    return await fetch(address, options);
  } catch {
    watchForReturn();
    throw new Error("The server does not answer. This page goes on as soon as `shapes serve` runs again.");
  } finally {
    clearTimeout(timer);
    slowRequests.delete(timer);
    sign.hidden = slowRequests.size === 0;
  }
}

/**
 * A GET, or with a body a POST. While the server is still solving the game, this calls `onWait(text)` and asks again.
 * Once `signal` has aborted it throws, so a view that was left does nothing more. A refusal's error has a `status`.
 */
export async function ask(path, { body, method = body ? "POST" : "GET", signal, onWait } = {}) {
  for (;;) {
    signal?.throwIfAborted();
    const response = await send(`/api/${path}`, request(body, method));
    const answer = await response.json().catch(() => ({ error: "The server failed. Its terminal says why." }));
    signal?.throwIfAborted();
    if (!response.ok || answer.error) throw Object.assign(new Error(answer.error), { status: response.status });
    if (response.status !== 202) return answer;
    onWait?.(answer.waiting);
    await pause(400);
  }
}
