/** The twin of `jupyter_agent/notebook/protocol.py` and the types in `edits.py`. */
import type * as nbformat from '@jupyterlab/nbformat';
import type { PartialJSONObject } from '@lumino/coreutils';

export const HOST_KEY = 'jupyter_agent_host';
export const IOPUB_TYPE = 'jupyter_agent_update';
export const CONTROL_TYPE = 'jupyter_agent_request';
export const VIEW_MIME = 'application/vnd.jupyter-agent.run+json';
export const WIDGET_MIME = 'application/vnd.jupyter-agent.widget+json';
export const IPYWIDGET_MIME = 'application/vnd.jupyter.widget-view+json';
export const OUTLINE_OUTPUT_CHARACTERS = 2000;
export const OUTLINE_ERROR_CHARACTERS = 20_000;

export interface IInsert {
  op: 'insert';
  cell: nbformat.ICell & { id: string };
  after: string | null;
}

export interface IOutputs {
  op: 'outputs';
  id: string;
  outputs: nbformat.IOutput[];
  replace: boolean;
}

export interface IUpdate {
  op: 'update';
  id: string;
  source?: [string, string];
  marker?: PartialJSONObject | null;
  tags?: Record<string, boolean>;
  execution_count?: number | null;
  /** The cell is the user's, so the change goes into their undo history. */
  undoable?: boolean;
  running?: boolean;
}

export interface IRemove {
  op: 'remove';
  id: string;
  source: string;
}

export interface IMove {
  op: 'move';
  id: string;
  after: string | null;
}

export type Edit = (IInsert | IOutputs | IUpdate | IRemove | IMove) & {
  relayed?: boolean;
};

/** The model's reply as it streams. `start` voids what came before. */
export interface IText {
  op: 'text';
  kind: 'start' | 'text' | 'reasoning';
  text: string;
}

export interface IQuestion {
  id: string;
  kind: 'approval' | 'diff' | 'confirm' | 'open' | 'plan';
  text: string;
  code: string;
  options: string[];
}

export interface IAnswer {
  choice: string;
  text: string;
}

/** A step of the plan, or a sub-agent. */
export interface IItem {
  status: string;
  text: string;
  detail: string;
}

/** A run in progress, for the panel. */
export interface IStatus {
  /** Empty for the call of an agent that works through `jupyter agent mcp`. */
  prompt: string;
  activity: string;
  fraction: number | null;
  figures: string;
  seconds: number;
  remarks: string[];
  checklist?: IItem[];
}

/** The entries of a log from number `first` on, and the state of its view. */
export interface IBatch {
  kind: 'edits';
  log: string;
  notebook: string;
  first: number;
  edits: (Edit | IText)[];
  closed: boolean;
  if_kernel_dies?: Edit[];
  html: string;
  status: IStatus | null;
  question: IQuestion | null;
}

export interface IRead {
  kind: 'read';
  notebook: string;
  question: string;
  /** Whether a model is about to be asked. */
  settings?: boolean;
  /** Asks for this piece of the whole notebook, and not for its outline. */
  piece?: number;
  /** No page sent the request, so none need be waited for. */
  is_for_any?: boolean;
}

export interface IState {
  kind: 'state';
  /** The run that undo would take back. */
  undoable?: string;
}

export interface IData {
  name: string;
  kind: string;
  shape: number[];
  numbers: string[];
  groups: string[];
  dates: string[];
}

/** See `jupyter_agent/hosts/kernel/overview.py`. */
export interface IOverview {
  data: IData[];
  names: string[];
  files: string[];
  model: string;
  is_set_up: boolean;
  /** The outside agents that are installed, as `acp:NAME`. */
  agents?: string[];
  modes: string[];
}

export type Request =
  | { action: 'answer'; question: string; value: unknown }
  | { action: 'replay'; log: string; first: number }
  | { action: 'steer'; log: string; text: string }
  | { action: 'claim'; log: string; page: string; asked: boolean }
  | { action: 'stop' | 'delivered'; log: string }
  | { action: 'overview' };
