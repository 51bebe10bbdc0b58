// One request to a model, and what came back.

import { contentView, notHeld } from "./content.js";
import { tag } from "./dom.js";
import { fold } from "./folds.js";
import { literal, pairList, passage } from "./literal.js";
import { counted } from "./numbers.js";

/** @typedef {import("../data/fields.js").Fields} Fields */

/**
 * @param {Fields} completion
 * @param {string | false} title
 */
function completionView(completion, title) {
  const [thinking, name] = [completion.take("thinking.text"), completion.pathOf("thinking")];
  const reason = completion.take("finish_reason.reason");
  const logprob = completion.take("logprob");
  const facts = [
    reason && [tag("span", "Finish reason: ", literal(reason)), " "],
    logprob && tag("span", "Log probability: ", literal(logprob)),
  ];
  return tag(
    "div.completion",
    title && tag("h4", title),
    contentView(completion, "text", "multimodal_content"),
    (reason || logprob) && tag("p.facts", facts),
    thinking && fold(name, "Thinking", passage(thinking)),
    pairList(completion),
  );
}

/**
 * Takes the error out of a request state or a call.
 * @param {Fields} state
 */
export function failureView(state) {
  const hasFailed = state.text("result.success") === "false";
  const error = state.take("result.error");
  const title = tag("strong", hasFailed ? "The request failed. " : "The request had an error. ");
  const text = error?.[0] && literal(error, state.pathOf("result.error"));
  return (hasFailed || text) && tag("p.problem", title, text);
}

/**
 * Why a request state has no answer, where it did not fail.
 * @param {Fields} state
 */
export function noAnswer(state) {
  const hasResult = [...state.pairs.keys()].some((path) => path.startsWith("result."));
  return hasResult ? tag("p.absent", "The result holds no answer.") : notHeld(state);
}

/**
 * Takes the answers or the error out of a request state or a call.
 * @param {Fields} state
 */
export function answerView(state) {
  const absence = noAnswer(state);
  const [failure, mapped] = [failureView(state), state.take("mapped_output")];
  const completions = state.takeList("result.completions");
  const count = completions.length;
  return [
    failure,
    completions.map((completion, place) =>
      completionView(completion, count > 1 && `Answer ${place + 1} of ${count}`),
    ),
    !count && !failure && absence,
    mapped && tag("p.mapped", "Stands for: ", literal(mapped, "mapped_output")),
  ];
}

/**
 * Takes the prompt or the messages out of a request state or a call.
 * @param {Fields} state
 */
export function promptView(state) {
  const request = state.takeInside("request");
  return [
    state.text("prompt_truncated") === "true" &&
      tag("p.problem", "HELM shortened this prompt to fit the model's window."),
    tag("div.prompt", contentView(request, "prompt", "multimodal_prompt")),
    fold(request.path, "Request settings", pairList(request)),
    fold(state.pathOf("other"), "Other fields", pairList(state)),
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
  const body = [tag("h4", "Answer"), answerView(call), tag("h4", "Prompt"), promptView(call)];
  return fold(call.path, title, body);
}
