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
}

export interface IRemove {
  op: 'remove';
  id: string;
  source: string;
}

export type Edit = (IInsert | IOutputs | IUpdate | IRemove) & {
  relayed?: boolean;
};

export interface IQuestion {
  id: string;
  text: string;
}

/** The edits of a log from number `first` on, and the state of its view. */
export interface IBatch {
  kind: 'edits';
  log: string;
  notebook: string;
  first: number;
  edits: Edit[];
  closed: boolean;
  html: string;
  question: IQuestion | null;
}

export interface IRead {
  kind: 'read';
  notebook: string;
  question: string;
}

export type Request =
  | { action: 'answer'; question: string; value: unknown }
  | { action: 'replay'; log: string; first: number }
  | { action: 'stop' | 'delivered'; log: string };
