// Talking to the server, which alone knows the rules.

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * A GET, or with a body a POST. While the server is still solving the game, this calls `onWait` and asks again.
 * Once `signal` has aborted it throws, so a view that was left does nothing more.
 */
export async function ask(path, { body, signal, onWait } = {}) {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  for (;;) {
    signal?.throwIfAborted();
    const response = await fetch(`/api/${path}`, post).catch(() => {
      throw new Error("The server does not answer. Is `shapes serve` still running? Reload the page to go on.");
    });
    const answer = await response.json().catch(() => ({ error: "The server failed. Its terminal says why." }));
    signal?.throwIfAborted();
    if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
    if (response.status !== 202) return answer;
    onWait?.();
    await pause(400);
  }
}

export const WAITING = "Working out the win probabilities. New rules take up to a minute or two, once.";
