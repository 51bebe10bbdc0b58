// Texts by their number. Each is stored once, as the numbers of its words (see html.py).

import { once, piece, pieceBytes, readIndex } from "./pieces.js";

/**
 * The piece that holds the item with this number.
 * @param {number[]} starts
 * @param {number} number
 */
function pieceOf(starts, number) {
  let [low, high] = [0, starts.length - 1];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (starts[middle] <= number) low = middle;
    else high = middle - 1;
  }
  return low;
}

/**
 * All the lowest bytes come first, then all the second bytes, and so on.
 * @param {Uint8Array} bytes
 */
function wordNumbers(bytes) {
  const numbers = new Uint32Array(bytes.length / 4);
  for (let plane = 0, from = 0; plane < 4; plane++) {
    for (let place = 0; place < numbers.length; place++) {
      numbers[place] |= bytes[from++] << (8 * plane);
    }
  }
  return numbers;
}

/** @param {"searched" | "other"} name */
function pool(name) {
  const layout = async () => (await readIndex()).pools[name];

  /** @type {(number: number) => Promise<string[]>} */
  const textsOf = once(async (number) => {
    const starts = (await layout()).words;
    const numbers = wordNumbers(await pieceBytes(`${name}/${number}`));
    const places = numbers.map((word) => pieceOf(starts, word));
    /** @type {string[][]} */
    const words = [];
    await Promise.all(
      Array.from(new Set(places), async (place) => {
        words[place] = await piece(`${name}/words/${place}`);
      }),
    );
    const texts = [];
    let parts = [];
    for (let at = 0; at < numbers.length; at++) {
      if (numbers[at]) {
        parts.push(words[places[at]][numbers[at] - starts[places[at]]]);
      } else {
        texts.push(parts.join(" "));
        parts = [];
      }
    }
    return texts;
  });

  return {
    /** @param {number} number */
    async one(number) {
      const starts = (await layout()).texts;
      const place = pieceOf(starts, number);
      return (await textsOf(place))[number - starts[place]];
    },
    async all() {
      const starts = (await layout()).texts;
      return (await Promise.all(starts.map((_, place) => textsOf(place)))).flat();
    },
  };
}

const searchedPool = pool("searched");
const otherPool = pool("other");

/**
 * The texts that a search looks at count from 0 upwards, and the others from -1 downwards.
 * @param {number} number
 */
export function textOf(number) {
  return number < 0 ? otherPool.one(~number) : searchedPool.one(number);
}

export function searchedTexts() {
  return searchedPool.all();
}
