// Streams one reply into a message.
import { streamChat } from "./api.js";

/**
 * Never throws: how it ended is in `message.finish` and `message.error`.
 * @param {import("./chat.js").Message} message
 * @param {Promise<object>} request
 * @param {AbortSignal} signal
 * @param {() => void} onProgress
 */
export async function streamReply(message, request, signal, onProgress) {
  let pieces = 0;
  let firstPieceMs = 0;
  let finish = "stop";
  try {
    for await (const { choices, usage, timings } of streamChat(await request, signal)) {
      const { content, reasoning_content: reasoning } = choices?.[0]?.delta ?? {};
      finish = choices?.[0]?.finish_reason ?? finish;
      if (content || reasoning) {
        if (pieces++ === 0) firstPieceMs = performance.now();
        const seconds = (performance.now() - firstPieceMs) / 1000;
        if (reasoning) message.reasoning = (message.reasoning ?? "") + reasoning;
        if (message.reasoning && !message.content) message.reasoningSeconds = seconds;
        message.content += content ?? "";
        // A piece is usually one token. Over a shorter time, the network's bursts would decide the figure.
        if (seconds > 0.5) message.speed = { tokensPerSecond: (pieces - 1) / seconds, estimated: true };
      }
      if (usage) {
        message.speed = {
          ...message.speed,
          tokens: usage.completion_tokens,
          promptTokens: usage.prompt_tokens,
          cachedTokens: usage.prompt_tokens_details?.cached_tokens,
        };
      }
      if (timings) {
        message.speed = {
          tokens: timings.predicted_n,
          ...message.speed,
          tokensPerSecond: timings.predicted_per_second,
          promptTokensPerSecond: timings.prompt_per_second,
          estimated: false,
        };
      }
      onProgress();
    }
    message.finish = finish;
  } catch (error) {
    if (signal.aborted) message.finish = "stopped";
    else message.error = error instanceof Error ? error.message : String(error);
  }
}
