/** The conversation, read from the notebook's cells. */
import { type ICellModel, isCodeCellModel } from '@jupyterlab/cells';
import { type INotebookModel, NotebookActions } from '@jupyterlab/notebook';

import { isAnswered, isPrompt, ownMarker } from '../marker';
import { trans } from '../words';

export interface ITurn {
  prompt: ICellModel;
  request: string;
  steps: ICellModel[];
  answer?: ICellModel;
}

/** When each cell was last run in this page, counted from 1. */
const runOrder = new WeakMap<ICellModel, number>();
let runCount = 0;
NotebookActions.executionScheduled.connect((_, { cell }) => {
  if (!isAnswered(cell.model)) {
    runOrder.set(cell.model, ++runCount);
  }
});

/**
 * In the notebook's order, but those that were asked in this page come last, as they were asked.
 * The panel shows only the latest, and Explain, Edit and Fix put their prompts anywhere.
 */
export function turnsOf(notebook: INotebookModel): ITurn[] {
  const turns: ITurn[] = [];
  const byPromptOrRun = new Map<string | undefined, ITurn>();
  const written: ICellModel[] = [];
  for (const cell of notebook.cells) {
    const { role, run } = ownMarker(cell);
    const request = isCodeCellModel(cell) && requestIn(cell.sharedModel.getSource());
    if (request) {
      const turn = { prompt: cell, request, steps: [] };
      turns.push(turn);
      byPromptOrRun.set(cell.id, turn).set(run ?? cell.id, turn);
    } else if (role) {
      written.push(cell);
    }
  }
  for (const cell of written) {
    const { role, run, prompt } = ownMarker(cell);
    const turn = byPromptOrRun.get(run) ?? byPromptOrRun.get(prompt);
    if (turn && role === 'step') {
      turn.steps.push(cell);
    } else if (turn && role === 'answer') {
      turn.answer = cell;
    }
  }
  const order = (turn: ITurn) => runOrder.get(turn.prompt) ?? 0;
  return turns.sort((first, second) => order(first) - order(second));
}

function requestIn(source: string): string {
  if (!isPrompt(source)) {
    return '';
  }
  const request = /^\s*%%agent(?:[ \t]+-[^\n]*)?(.*)/s.exec(source)?.[1];
  return (request ?? /%agent\s+(fix|load)\b.*/.exec(source)?.[0] ?? '').trim();
}

/** The lines of the run view, as its plain text has them: first how the run ended. */
export function reportOf(prompt: ICellModel): string[] {
  const data = isCodeCellModel(prompt) ? prompt.outputs.get(0)?.data : undefined;
  const text = data?.['text/plain'] as string | string[] | undefined;
  return [text ?? []].flat().join('').split('\n').filter(Boolean);
}

/** A step's last picture, for an `img`. */
export function pictureOf(cell: ICellModel): IPicture | undefined {
  const outputs = isCodeCellModel(cell) ? cell.outputs : undefined;
  for (let index = (outputs?.length ?? 0) - 1; index >= 0; index--) {
    const { data, metadata } = outputs!.get(index);
    const png = data['image/png'] as string | string[] | undefined;
    if (png) {
      const isPlot = !!ownMarker(cell).chart || metadata.needs_background === 'light';
      return { source: `data:image/png;base64,${[png].flat().join('')}`, isPlot };
    }
  }
  return undefined;
}

/** A step by its first line that does something. */
export function gistOf(cell: ICellModel): string {
  const { agent } = ownMarker(cell);
  return (agent ? `${agent}: ` : '') + workOf(cell);
}

function workOf(cell: ICellModel): string {
  const { kind, x, y } = ownMarker(cell).chart?.recipe ?? {};
  if (kind) {
    return trans.__('%1 chart: %2', kind, [y, x].filter(Boolean).join(', '));
  }
  const lines = cell.sharedModel.getSource().split('\n');
  const first = lines.findIndex(line => !/^\s*(#|$|(import|from)\s)/.test(line));
  // A line that ends in an opening bracket says little without the next.
  const rest = lines.slice(Math.max(first, 0)).join('\n').replace(/([([{])\s*\n\s*/g, '$1');
  return (rest.split('\n', 1)[0] ?? '').trim().slice(0, 200);
}

/** Without the escapes that keep a model's words plain in Markdown. */
export function headingOf(cell: ICellModel): string {
  const source = cell.sharedModel.getSource();
  return source.replace(/^#+\s*|<\/?span>|\\(?=[\W_])/g, '').replaceAll('&lt;', '<');
}

export interface IPicture {
  source: string;
  /** Dark lines on a light ground, which a dark theme may invert. A photograph is not. */
  isPlot: boolean;
}
