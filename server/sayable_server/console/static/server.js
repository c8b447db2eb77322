// Paths are relative, so that the console also works under a proxy's prefix.

const KEY = "sayable-key";
const PATIENCE_MS = 15_000;

export const key = {
  get: () => sessionStorage.getItem(KEY),
  set: (value) => sessionStorage.setItem(KEY, value),
  forget: () => sessionStorage.removeItem(KEY),
};

class Refusal extends Error {}

async function request(path, options) {
  const headers = { ...options.headers, ...(key.get() && { authorization: `Bearer ${key.get()}` }) };
  const response = await fetch(path, { ...options, headers });
  if (response.ok) return response;
  const body = await response.json().catch(() => null); // A proxy's error page is not JSON.
  throw new Refusal(body?.error?.message ?? `The server answered with status ${response.status}.`);
}

export async function get(path) {
  return (await request(path, { signal: AbortSignal.timeout(PATIENCE_MS) })).json();
}

export const explain = (error) => (error instanceof Refusal ? error.message : "The gateway can't be reached.");

/** Streams one reply by sentence, as `{ text, choice, version }`. The last choice has the raw text and the scores. */
export async function* chat(fields, signal) {
  const response = await request("v1/chat/completions", {
    method: "POST",
    headers: { "content-type": "application/json", "x-sayable-details": "on", "x-sayable-chunk": "sentence" },
    body: JSON.stringify({ ...fields, stream: true }),
    signal,
  });
  const version = response.headers.get("x-sayable-version");
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let partial = "";
  for (let read; !(read = await reader.read()).done; ) {
    const events = (partial + read.value).split("\n\n");
    partial = events.pop();
    for (const event of events.filter((text) => text.startsWith("data: {"))) {
      const { error, choices } = JSON.parse(event.slice("data: ".length));
      if (error) throw new Refusal(error.message);
      yield { text: choices[0].delta?.content ?? "", choice: choices[0], version };
    }
  }
}
