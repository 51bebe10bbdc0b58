// Finds the words in which two texts differ.

/** @typedef {import("./literal.js").Stretch} Stretch */

// Scripts without spaces are compared character by character.
const WORD =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]\p{M}*|(?:(?![\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}])[\p{L}\p{N}\p{M}_\u200c\u200d])+|\s+|./gsu;
// Past this many pairs of words, all between the common start and the common end is marked.
const MOST_PAIRS = 16_000_000;

/**
 * For each word of A and of B, whether it is in their longest common subsequence.
 * @param {string[]} a
 * @param {string[]} b
 */
function commonWords(a, b) {
  const [inA, inB] = [a.map(() => false), b.map(() => false)];
  let [start, endA, endB] = [0, a.length, b.length];
  for (; start < Math.min(endA, endB) && a[start] === b[start]; start++) {
    inA[start] = inB[start] = true;
  }
  while (start < Math.min(endA, endB) && a[endA - 1] === b[endB - 1]) {
    inA[--endA] = inB[--endB] = true;
  }
  const [height, width] = [endA - start + 1, endB - start + 1];
  if (height * width > MOST_PAIRS) return [inA, inB];

  // The length of the longest common subsequence from each pair of places on.
  const lengths = new Uint16Array(height * width);
  for (let i = height - 2; i >= 0; i--) {
    for (let j = width - 2; j >= 0; j--) {
      const at = i * width + j;
      lengths[at] =
        a[start + i] === b[start + j]
          ? lengths[at + width + 1] + 1
          : Math.max(lengths[at + width], lengths[at + 1]);
    }
  }
  for (let [i, j] = [0, 0]; i < height - 1 && j < width - 1; ) {
    if (a[start + i] === b[start + j]) inA[start + i++] = inB[start + j++] = true;
    else if (lengths[(i + 1) * width + j] >= lengths[i * width + j + 1]) i++;
    else j++;
  }
  return [inA, inB];
}

/**
 * @param {string[]} words
 * @param {boolean[]} isCommon
 * @param {"del" | "ins"} mark
 */
function stretchesOf(words, isCommon, mark) {
  /** @type {Stretch[]} */
  const stretches = [];
  words.forEach((word, place) => {
    // A space between two marked words is marked with them.
    const isGap = word === " " && isCommon[place - 1] === false && isCommon[place + 1] === false;
    const [own, last] = [isGap || !isCommon[place] ? mark : undefined, stretches.at(-1)];
    if (last && last.mark === own) last.text += word;
    else stretches.push({ text: word, mark: own });
  });
  return stretches;
}

/**
 * The place of the first character in which two texts differ, or 0 if they are equal.
 * @param {string} a
 * @param {string} b
 */
export function firstDifference(a, b) {
  let place = 0;
  while (a !== b && a[place] === b[place]) place++;
  return place;
}

/**
 * The two texts, with `del` on the words that only A has and `ins` on those of B.
 * @param {string} a
 * @param {string} b
 * @param {boolean} hasMarks
 * @returns {Stretch[][]}
 */
export function wordDiff(a, b, hasMarks) {
  if (!hasMarks) return [[{ text: a }], [{ text: b }]];
  const [wordsA, wordsB] = [a.match(WORD) ?? [], b.match(WORD) ?? []];
  const [inA, inB] = commonWords(wordsA, wordsB);
  return [stretchesOf(wordsA, inA, "del"), stretchesOf(wordsB, inB, "ins")];
}
