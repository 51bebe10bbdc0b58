// One request to a model, and what came back.

import { contentView, notHeld } from "./content.js";
import { tag } from "./dom.js";
import { disclosure } from "./layout.js";
import { literal, pairList, passage } from "./literal.js";
import { counted } from "./numbers.js";

/** @typedef {import("../data/records.js").Fields} Fields */

/**
 * @param {Fields} completion
 * @param {string | false} title
 */
function completionView(completion, title) {
  const thinking = completion.take("thinking.text");
  const reason = completion.take("finish_reason.reason");
  const logprob = completion.take("logprob");
  const facts = [
    reason && tag("span", "Finish reason: ", literal(reason)),
    logprob && tag("span", "Log probability: ", literal(logprob)),
  ];
  return tag(
    "div.completion",
    title && tag("h4", title),
    thinking && disclosure("Thinking", passage(thinking), true),
    contentView(completion, "text", "multimodal_content"),
    facts.some(Boolean) &&
      tag(
        "p.facts",
        facts.map((fact) => [fact, " "]),
      ),
    pairList(completion.rest()),
  );
}

/**
 * Takes the answers or the error out of a request state or a call.
 * @param {Fields} state
 */
export function answerView(state) {
  const hasResult = state.rest().some(([path]) => path.startsWith("result."));
  const [error, mapped] = [state.take("result.error"), state.take("mapped_output")];
  const hasFailed = state.text("result.success") === "false";
  const completions = state.takeList("result.completions");
  const why = hasResult
    ? "The result holds no answer."
    : "There is no result: this was a dry run, or the answer is not in this report's files.";
  return [
    (hasFailed || error?.[0]) &&
      tag(
        "p.problem",
        tag("strong", hasFailed ? "The request failed. " : ""),
        error && literal(error),
      ),
    completions.map((each, place) =>
      completionView(
        each,
        completions.length > 1 && `Answer ${place + 1} of ${completions.length}`,
      ),
    ),
    !completions.length && !hasFailed && tag("p.absent", why),
    mapped && tag("p.mapped", "Stands for: ", literal(mapped)),
  ];
}

/**
 * Takes the prompt or the messages out of a request state or a call.
 * @param {Fields} state
 */
export function promptView(state) {
  const request = state.takeInside("request");
  if (!request.size) return notHeld();
  return [
    state.text("prompt_truncated") === "true" &&
      tag("p.problem", "HELM shortened this prompt to fit the model's window."),
    tag("div.prompt", contentView(request, "prompt", "multimodal_prompt")),
    disclosure("Request settings", pairList(request.rest())),
  ];
}

/**
 * @param {string | undefined} count
 * @param {string} noun
 */
function tokens(count, noun) {
  return count ? counted(Number(count), `${noun} token`) : `${noun} tokens unknown`;
}

/**
 * A request made through `call_model`.
 * @param {Fields} call
 */
export function callView(call) {
  const facts = [
    call.text("request.model"),
    tokens(call.take("num_prompt_tokens")?.[0], "prompt"),
    tokens(call.take("num_output_tokens")?.[0], "output"),
    call.text("result.cached") === "true" && "from the cache",
  ];
  const title = [
    tag("bdi", call.text("caller")?.split(".").at(-1) ?? "Request"),
    " ",
    tag(
      "span.facts",
      facts.map((fact) => fact && [tag("span", fact), " "]),
    ),
  ];
  const body = [tag("h4", "Prompt"), promptView(call), tag("h4", "Answer"), answerView(call)];
  return disclosure(title, [body, disclosure("Other fields", pairList(call.rest()))]);
}
