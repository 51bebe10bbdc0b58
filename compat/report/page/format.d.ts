// What Python writes into the page. Each type is the JSON of one kind of piece, or a part of one.

/** A JSON value as it is shown. `text` is a string's own text, or the JSON of any other value. */
type Value = [text: string, isString: boolean];
type Pair = [path: string, value: Value];
type Interval = [low: number, high: number];
/** The text stands for NaN or an infinity, which JSON cannot hold. */
type Score = number | string | null;
/** The parameters of a view, as they stand after the `?` of its address. */
type Query = Record<string, string | number | null | undefined>;

/** The piece `index`, which is all that the first view needs. */
interface Index {
  title: string;
  version: string;
  runs: Run[];
  /** How many instances the runs have, and how many of them the page holds. */
  instances: { total: number; held: number; seed: number };
  /** The metrics that have slices and comparisons. */
  metrics: Metric[];
  columns: Column[];
  /** The columns that each metric has slices by, as in the piece `slices/METRIC/COLUMN`. */
  slices: number[][];
  /** The pieces `leaderboard/N`. */
  leaderboards: { group: string; title: string }[];
  /** The runs A and B of each piece `comparison/A/B`. */
  comparisons: [a: number, b: number][];
  /** Whether some runs of one task have no comparison, because there were too many. */
  hasEveryComparison: boolean;
  where: string;
  dropped: string[];
  notes: string[];
  /** How many of the first leaderboards are the schema's, and the notes that these share. */
  schemaTables: number;
  schemaNotes: string[];
  errors: string[];
  pools: { listed: PoolLayout; other: PoolLayout };
  recordsPerPiece: number;
}

/** A model, and the settings that tell it from the other rows. */
interface Label {
  model: string;
  settings: [name: string, text: string][];
  /** How else its adapter differs from the others. */
  others: [name: string, text: string][];
}

interface Run {
  name: string;
  label: Label;
  task: string;
  suite: string;
  method: string;
  total: number;
  held: number;
  /** The metric by which its instances are listed at first. */
  metric: string | null;
  scores: { name: string; split: string | null; mean: Score }[];
}

interface Metric {
  name: string;
  lowerIsBetter: boolean | null;
}

/** A column by which instances can be filtered, with the label of each of its values. */
interface Column {
  name: string;
  values: string[];
}

interface ScoreTable {
  group: string;
  title: string;
  columns: ScoreColumn[];
  rows: ScoreRow[];
  /** How the intervals were made. */
  caption: string;
  notes: string[];
}

interface ScoreColumn {
  title: string;
  /** Its group in a schema, with which the title may start. */
  group?: string | null;
  lowerIsBetter: boolean | null;
  /** The two ends of its bars. */
  axis: Interval;
  /** The filters that list the instances behind its scores. */
  query: Query;
}

interface ScoreRow {
  label: Label;
  cells: ScoreCell[];
}

interface ScoreCell {
  value: Score;
  runs: number[];
  interval?: Interval | null;
  count?: number;
  rank?: [best: number, worst: number];
  isBest?: boolean;
  /** Why there is no value. */
  reason?: string;
}

/** The piece `rows/RUN`. Each list has an entry for each instance that the page holds. */
interface RunRows {
  id: string[];
  /** Equal where rows of two runs are one question. */
  question: number[];
  /** Numbers in the pool of listed texts, or null where the files do not give the text. */
  input: (number | null)[];
  answer: (number | null)[];
  mapped: (number | null)[];
  searched: number[];
  /** By the number of a column, the numbers of a row's values in it. */
  values: (number | number[])[][];
  scores: Record<string, Score[]>;
  /** The locations of media, each with the N of its piece `images/N`. */
  images: [location: string, piece: number][];
}

/** The piece `run/RUN`. */
interface RunDetails {
  files: string[];
  spec: Pair[];
  /** The requests made through `call_model` for no instance. */
  calls: StoredRecord;
  /** Totals over all requests made through `call_model`, by caller and model. */
  callTotals: CallTotal[];
}

interface CallTotal {
  caller: string;
  model: string;
  requests: number;
  cached: number;
  promptTokens: number | null;
  outputTokens: number | null;
}

/**
 * JSON objects by their leaves. Each starts with the number of a text that lists its paths, and
 * whether each holds a string. A leaf is a short text, the number of a text, or several to join.
 */
type StoredRecord = [shape: number, ...leaves: (string | number | (string | number)[])[]][];

/** The number of the first text of each piece, and of the first word of each piece of words. */
interface PoolLayout {
  texts: number[];
  words: number[];
}

/** The piece `comparison/A/B`. */
interface Comparison {
  differences: [path: string, a: Value | null, b: Value | null][];
  /** The rows of A and B that are one instance whose scores differ, each as the step from the one before. */
  stepsA: number[];
  stepsB: number[];
  /** For each such pair, a number in `causeNames`. */
  causes: number[];
  causeNames: string[];
  metrics: Record<string, PairedDifference>;
  notes: string[];
}

interface PairedDifference {
  pairs: number;
  difference: number;
  interval: Interval | null;
  means: [a: number, b: number];
  unpaired: [a: number, b: number];
  caption: string;
  notes: string[];
}
