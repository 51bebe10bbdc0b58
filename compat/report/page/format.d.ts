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
  /** How many rows the runs have, and how many of them the page holds. */
  instances: { total: number; held: number; seed: number };
  metrics: Metric[];
  columns: Column[];
  /** The pieces `leaderboard/N`, and how many more tables had no number. */
  leaderboards: { group: string; title: string }[];
  emptyTables: number;
  /** The runs A and B of each comparison. */
  comparisons: [a: number, b: number][];
  /** False if some runs of one task have no comparison, because there were too many. */
  hasEveryComparison: boolean;
  /** Why a pair's scores can differ. */
  causes: string[];
  where: string;
  dropped: string[];
  /** The runs that a later suite has again, and that the page leaves out. */
  replaced: string[];
  /** Why some runs could not be read at all. */
  errors: string[];
  notes: string[];
  /** The notes that HELM's leaderboards share. */
  boardNotes?: string[];
  pools: { searched: PoolLayout; other: PoolLayout };
  recordsPerPiece: number;
  runsPerPiece: number;
  /**
   * A selection is some rows of a run, each given as the step from the one before. The pieces
   * `selections/N` list them.
   */
  selections: { count: number; perPiece: number };
}

/** A model, and the settings that tell it from the other rows. */
interface Label {
  model: string;
  settings: [name: string, text: string][];
}

interface Run {
  name: string;
  label: Label;
  task: string;
  suite: string;
  method: string;
  /** Null if no file that lists them could be read. */
  instances: number | null;
  /** How many rows the page holds, one for each trial and perturbed copy of an instance. */
  held: number;
  /** The metric by which its instances are listed at first. */
  metric: string | null;
  hasScores: boolean;
  /** By the name of a file. */
  lacks: Record<string, "missing" | "damaged">;
}

interface Metric {
  name: string;
  lowerIsBetter: boolean | null;
  /** The columns that it has slices by, in the order of the pieces `slices/METRIC/N`. */
  slices: string[];
}

/** A column by which instances can be filtered, with each of its values and their labels. */
interface Column {
  name: string;
  values: (Value | null)[];
  labels: string[];
}

interface ScoreTable {
  group: string;
  title: string;
  isHelms?: boolean;
  /** The column that a table of slices is by. */
  by?: string;
  columns: ScoreColumn[];
  /** How many more columns had no number. */
  emptyColumns: number;
  rows: ScoreRow[];
  /** How the numbers were made. */
  notes: string[];
}

interface ScoreColumn {
  title: string;
  /** A second line, such as the metric under a group. */
  detail?: string;
  metric: string;
  /** The value that a slice stands for. */
  value?: Value | null;
  lowerIsBetter: boolean | null;
  /** The two ends of its bars. */
  axis: Interval;
  /** Who leads, where the column has ranks. */
  verdict?: string;
}

interface ScoreRow {
  label: Label;
  runs: number[];
  cells: ScoreCell[];
}

interface ScoreCell {
  value: Score;
  interval?: Interval;
  /** The instances with a score, those without one, and those whose request failed. */
  count?: number;
  unscored?: number;
  failed?: number;
  rank?: [best: number, worst: number];
  isBest?: boolean;
  /** Why there is no value, or no interval. */
  reason?: string;
  /** The rows that give the score, if the page holds any. */
  behind?: [run: number, selection: number][];
}

/** The piece `rows/RUN`. Each list has an entry for each instance that the page holds. */
interface RunRows {
  id: string[];
  /** Equal for the trials and perturbed copies of one instance. */
  instance: number[];
  /** Equal where rows of two runs are one question. */
  question: number[];
  /** By the number of a column, the numbers of a row's values in it. */
  values: (number | number[])[][];
  scores: Record<string, Score[]>;
  /** The locations of media, each with the N of its piece `images/N`. */
  images: [location: string, piece: number][];
}

/** The pieces `runs/N` list these. */
interface RunDetails {
  files: string[];
  /** What is wrong with its damaged files. */
  errors: string[];
  scores: { metric: string; split: string | null; cell: ScoreCell }[];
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

/** A short text, the number of a text, or the numbers of several to join. */
type Leaf = string | number | number[];

/**
 * JSON objects by their leaves. Each starts with the number of a text that lists its paths, and
 * whether each holds a string. The pieces `records/RUN/N` have one such list for each row: its
 * instance, and then its request states.
 */
type StoredRecord = [shape: number, ...leaves: Leaf[]][];

/** The number of the first text of each piece, and of the first word of each piece of words. */
interface PoolLayout {
  texts: number[];
  words: number[];
}

/** The piece `comparisons/A` has one of these under each B. */
interface Comparison {
  differences: [path: string, a: Value | null, b: Value | null][];
  /** The paired rows of A and B whose scores differ, each as the step from the one before. */
  stepsA: number[];
  stepsB: number[];
  /** For each such pair, a number in the index's `causes`. */
  causes: number[];
  metrics: Record<string, ComparedScores>;
  notes: string[];
}

interface ComparedScores {
  /** Each side's mean over the paired instances, or else its score in `stats.json`. */
  sides: (ScoreCell & { unpaired?: number })[];
  paired: PairedDifference | null;
  /** Why no instances are paired. */
  reason: string;
  warnings: string[];
  notes: string[];
}

interface PairedDifference {
  difference: number;
  interval: Interval | null;
  /** How many instances are paired, and how many score higher, lower and the same in B. */
  count: number;
  up: number;
  down: number;
  same: number;
}
