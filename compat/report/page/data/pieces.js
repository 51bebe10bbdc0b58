// The page's data is in compressed pieces. Each is unpacked when a view first needs it.

/**
 * A function that works out its result once for each key.
 * @template K, T
 * @param {(key: K) => T} make
 * @returns {(key: K) => T}
 */
export function once(make) {
  /** @type {Map<K, T>} */
  const made = new Map();
  return (key) => {
    if (!made.has(key)) made.set(key, make(key));
    return /** @type {T} */ (made.get(key));
  };
}

/** @param {string} name */
export async function pieceBytes(name) {
  const encoded = document.getElementById(`piece/${name}`)?.textContent;
  if (!encoded) throw new Error(`the part "${name}" is missing`);
  const binary = atob(encoded);
  const packed = new Uint8Array(binary.length);
  for (let place = 0; place < binary.length; place++) packed[place] = binary.charCodeAt(place);
  const inflater = new DecompressionStream("deflate");
  const writer = inflater.writable.getWriter();
  const [bytes] = await Promise.all([
    new Response(inflater.readable).arrayBuffer(),
    writer.write(packed),
    writer.close(),
  ]);
  return new Uint8Array(bytes);
}

/** @type {(name: string) => Promise<any>} */
export const piece = once(async (name) =>
  JSON.parse(new TextDecoder().decode(await pieceBytes(name))),
);

/**
 * An item of a list that is stored as the pieces `NAME/N`, with `size` items in each.
 * @param {string} name
 * @param {number} place
 * @param {number} size
 */
export async function listItem(name, place, size) {
  return (await piece(`${name}/${Math.floor(place / size)}`))[place % size];
}

/** @returns {Promise<Index>} */
export function readIndex() {
  return piece("index");
}
