// The server's OpenAI API. Every Error from here has a message for the user.
import { apiKey, askForKey } from "./key.js";

/**
 * @typedef {object} Chunk
 * @property {{delta?: {content?: string, reasoning_content?: string}, finish_reason?: string}[]} [choices]
 * @property {{prompt_tokens: number, completion_tokens: number, prompt_tokens_details?: {cached_tokens: number}}} [usage]
 * @property {{prompt_per_second?: number, predicted_per_second?: number, predicted_n?: number}} [timings]
 */

const LOST = "The connection was lost before the reply ended.";

/** @param {any} body */
function errorText(body) {
  return [body?.error?.message, body?.error].find((text) => typeof text === "string");
}

/**
 * Asks for a key and tries again, for as long as the server refuses and the user offers one.
 * @param {string} path
 * @param {RequestInit} options
 * @returns {Promise<Response>}
 */
async function request(path, options = {}) {
  const headers = new Headers(options.headers);
  // No other characters fit in a header. Without the key, the server refuses and the user is asked again.
  if (/^[ -~]+$/.test(apiKey())) headers.set("Authorization", `Bearer ${apiKey()}`);
  const response = await fetch(path, { ...options, headers }).catch(() => {
    throw new Error("Cannot reach the server. Is it still running?");
  });
  if (response.ok) return response;
  const text = errorText(await response.json().catch(() => null));
  if (response.status === 401 && (await askForKey())) return request(path, options);
  throw new Error(text || `The server answered with status ${response.status}.`);
}

/** @returns {Promise<string[]>} */
export async function listModels() {
  const body = await (await request("v1/models")).json().catch(() => null);
  if (!Array.isArray(body?.data)) throw new Error("The server's list of models is unreadable.");
  return body.data.map((/** @type {{id: unknown}} */ model) => String(model.id));
}

/**
 * The data of each server-sent event. A read may end anywhere, even inside a character.
 * @param {Response} response
 */
async function* events(response) {
  if (!response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  let data = [];
  for (;;) {
    const { value, done } = await reader.read().catch(() => {
      throw new Error(LOST);
    });
    if (done) return;
    const lines = (rest + value).split(/\r?\n/);
    rest = lines.pop() ?? "";
    for (const line of lines) {
      if (line.startsWith("data:")) {
        data.push(line.slice("data:".length).trimStart());
      } else if (line === "" && data.length > 0) {
        yield data.join("\n");
        data = [];
      }
    }
  }
}

/**
 * @param {object} fields
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Chunk>}
 */
export async function* streamChat(fields, signal) {
  const response = await request("v1/chat/completions", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ ...fields, stream: true, stream_options: { include_usage: true } }),
    signal,
  });
  for await (const data of events(response)) {
    if (data === "[DONE]") return;
    let chunk;
    try {
      chunk = JSON.parse(data) ?? {};
    } catch {
      throw new Error("The server's reply is unreadable.");
    }
    if (chunk.error) throw new Error(errorText(chunk) || "The server failed.");
    yield chunk;
  }
  throw new Error(LOST);
}
