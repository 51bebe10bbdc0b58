// What a model was asked or said: text, chat messages and media.

import { element, tag } from "./dom.js";
import { literal, pairList, passage } from "./literal.js";

/** @typedef {import("../data/fields.js").Fields} Fields */

/** @param {Fields} medium */
function mediumView(medium) {
  const [type, text, location] = ["content_type", "text", "location"].map((key) =>
    medium.take(key),
  );
  const src = location && medium.source.images.get(location[0]);
  const figure = tag(
    "figure.medium",
    src && element("img", { src, alt: location[0] }),
    tag("figcaption", tag("span.chip", type?.[0] ?? "media"), " ", literal(location)),
  );
  return [text && passage(text, medium.path), (location || !text) && figure, pairList(medium)];
}

/** @param {Fields} message */
function messageView(message) {
  const [role, content] = [message.take("role"), message.take("content")];
  const body = [content && passage(content, message.path), pairList(message)];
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
  const shown = text && passage(text, fields.pathOf(textKey));
  // HELM leaves the text empty where the words are among the messages or the media.
  return others.length ? [text?.[0] && shown, others] : shown || notHeld(fields);
}

/** @param {Fields} fields */
export function notHeld(fields) {
  return tag("p.absent", fields.source.whyAbsent);
}
