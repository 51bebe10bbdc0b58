// What a model was asked or said: text, chat messages and media.

import { piece } from "../data/pieces.js";
import { element, tag } from "./dom.js";
import { literal, pairList, passage } from "./literal.js";

/** @typedef {import("../data/records.js").Fields} Fields */

/**
 * Adds the image to each medium within `content` for which the page holds one.
 * @param {HTMLElement} content
 * @param {RunRows["images"]} images
 */
export async function addImages(content, images) {
  const pieces = new Map(images);
  for (const figure of content.querySelectorAll("figure[data-location]")) {
    const location = figure.getAttribute("data-location") ?? "";
    if (!pieces.has(location)) continue;
    const src = await piece(`images/${pieces.get(location)}`);
    figure.prepend(element("img", { src, alt: location }));
  }
  return content;
}

/** @param {Fields} medium */
function mediumView(medium) {
  const [type, text, location] = ["content_type", "text", "location"].map((key) =>
    medium.take(key),
  );
  const caption = tag("figcaption", tag("span.chip", type?.[0] ?? "media"), " ", literal(location));
  const figure =
    (location || !text) && element("figure.medium", { "data-location": location?.[0] }, caption);
  return [text && passage(text), figure, pairList(medium.rest())];
}

/** @param {Fields} message */
function messageView(message) {
  const [role, content] = [message.take("role"), message.take("content")];
  const body = [content && passage(content), pairList(message.rest())];
  return tag("div.message", tag("div.role", role?.[0] ?? "no role"), body);
}

/**
 * Takes the text, the messages and the media of an input, a reference, a request or an answer.
 * @param {Fields} fields
 * @param {string} textKey
 * @param {string} mediaKey
 */
export function contentView(fields, textKey, mediaKey) {
  const text = fields.take(textKey);
  const others = [
    ...fields.takeList("messages").map(messageView),
    ...fields.takeList(`${mediaKey}.media_objects`).map(mediumView),
  ];
  // HELM leaves the text empty where the words are among the messages or the media.
  if (others.length) return [text?.[0] && passage(text), others];
  return text ? passage(text) : notHeld();
}

export function notHeld() {
  return tag("p.absent", "Not in the run's files, or left out of this report.");
}
