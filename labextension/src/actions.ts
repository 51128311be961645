/** What the panel, the cells' buttons and the commands do. Each is a cell, or a magic. */
import { Notification } from '@jupyterlab/apputils';
import { type ICellModel, isCodeCellModel } from '@jupyterlab/cells';
import { NotebookActions, type NotebookPanel } from '@jupyterlab/notebook';
import type { Kernel, KernelMessage } from '@jupyterlab/services';
import type { JSONObject } from '@lumino/coreutils';

import { endsKernel, links } from './link';
import { markerOf } from './marker';
import { HOST_KEY } from './protocol';
import { trans } from './words';

const LOAD = '%load_ext jupyter_agent';
// Not through %load_ext, or the notebook's own cell would say "already loaded".
const LOAD_QUIETLY =
  "__import__('jupyter_agent').load_ipython_extension(get_ipython())";

type Reply = KernelMessage.IExecuteReplyMsg['content'];

/** Runs code that leaves no trace in the history. Null if the kernel went away. */
async function runQuietly(
  panel: NotebookPanel,
  code: string,
  metadata: JSONObject = {}
): Promise<Reply | null> {
  try {
    const request = { code, silent: true, store_history: false, stop_on_error: false };
    const kernel = panel.sessionContext.session?.kernel;
    const reply = await kernel?.requestExecute(request, true, metadata).done;
    return reply?.content ?? null;
  } catch {
    return null;
  }
}

export function loadMagics(panel: NotebookPanel): Promise<Reply | null> {
  return runQuietly(panel, LOAD_QUIETLY, { [HOST_KEY]: { name: 'button' } });
}

/**
 * Resolves once `previous` has ended and the kernel is free, to the reply to loading the magics.
 * Null if the kernel went away meanwhile.
 */
async function waitForKernel(panel: NotebookPanel, previous?: Promise<void>): Promise<Reply | null> {
  const { sessionContext } = panel;
  let hasEnded = false;
  let scheduled = 0;
  const onStatus = (_: unknown, status: Kernel.Status) => (hasEnded ||= endsKernel(status));
  const onScheduled = (_: unknown, { notebook }: { notebook: unknown }) => {
    scheduled += notebook === panel.content ? 1 : 0;
  };
  sessionContext.statusChanged.connect(onStatus);
  NotebookActions.executionScheduled.connect(onScheduled);
  try {
    await previous;
    while (!hasEnded) {
      const scheduledBefore = scheduled;
      const reply = await loadMagics(panel);
      const wasAborted = reply?.status !== 'ok' && reply?.status !== 'error';
      if (!reply || (!wasAborted && scheduled === scheduledBefore)) {
        return panel.isDisposed ? null : reply;
      }
    }
    return null;
  } finally {
    sessionContext.statusChanged.disconnect(onStatus);
    NotebookActions.executionScheduled.disconnect(onScheduled);
  }
}

/** The last request of each notebook. The next one waits for its end. */
const lastRequests = new WeakMap<object, Promise<void>>();

/**
 * Runs a request's cell once the kernel is free, because a cell that fails aborts all that is
 * queued behind it.
 *
 * @param prepare - Called when the wait is over. Returns the ids of the cells to run, if any.
 */
export function runCell(
  panel: NotebookPanel,
  prepare: (loaded: Reply | null) => string[] | Promise<string[]>
): Promise<void> {
  const request = waitForKernel(panel, lastRequests.get(panel.context))
    .then(prepare)
    .then(async ids => {
      const cells = panel.content.widgets.filter(widget => ids.includes(widget.model.id));
      if (cells.length) {
        await NotebookActions.runCells(panel.content, cells, panel.sessionContext);
      }
    })
    .catch(console.warn);
  lastRequests.set(panel.context, request);
  return request;
}

/** Runs a button's cells. The last is the prompt, which shows as queued while it waits. */
async function runForButton(
  panel: NotebookPanel,
  ids: string[],
  beforeRunning?: (prompt: ICellModel) => void
): Promise<void> {
  const mark = (state: 'running' | 'idle') => {
    const prompt = panel.content.widgets.find(widget => widget.model.id === ids.at(-1))?.model;
    if (prompt && isCodeCellModel(prompt)) {
      prompt.executionState = state;
    }
    return prompt;
  };
  if (panel.sessionContext.hasNoKernel) {
    await panel.sessionContext.startKernel();
  }
  mark('running');
  await runCell(panel, loaded => {
    const prompt = mark('idle');
    if (!loaded || !prompt) {
      return [];
    }
    beforeRunning?.(prompt);
    return ids;
  });
}

/** The actions that wait for the kernel or are running, for each notebook. */
const underWay = new WeakMap<object, Set<string>>();

/** Does nothing while the same action is under way, as after a double click. */
async function once(
  panel: NotebookPanel,
  action: string,
  work: () => Promise<void>
): Promise<void> {
  const actions = underWay.get(panel.context) ?? new Set();
  if (!actions.has(action)) {
    underWay.set(panel.context, actions.add(action));
    await work().finally(() => actions.delete(action));
  }
}

/** Asks about a cell, unless that very request is already under way below it. */
async function askAbout(panel: NotebookPanel, cell: ICellModel, source: string): Promise<void> {
  // A page that was reloaded knows of the request only through the kernel.
  const cells = Array.from(panel.context.model.cells);
  const below = cells[cells.indexOf(cell) + 1];
  const livePrompt = links.get(panel.context)?.liveRun?.status?.prompt;
  if (!below || below.id !== livePrompt || below.sharedModel.getSource() !== source) {
    const action = `${cell.id} ${source}`;
    await once(panel, action, () => runForButton(panel, addPrompt(panel, source, cell)));
  }
}

/** Adds a cell below `after`, or else at the end. Returns the ids of the cells to run. */
export function addPrompt(panel: NotebookPanel, source: string, after?: ICellModel): string[] {
  const { model } = panel.context;
  const cells = Array.from(model.cells);
  const sources = cells.map(cell => cell.sharedModel.getSource());
  let index = after ? cells.indexOf(after) + 1 : cells.length;
  while (!after && index > 0 && !sources[index - 1]?.trim()) {
    index--;
  }
  // So that the saved notebook runs by itself.
  const loads = sources
    .slice(0, index)
    .some(text => /^\s*%(re)?load_ext jupyter_agent\b/m.test(text));
  const added = model.sharedModel.insertCells(
    index,
    (loads ? [source] : [LOAD, source]).map(text => ({
      cell_type: 'code',
      source: text,
      metadata: { trusted: true }
    }))
  );
  reveal(panel, added.at(-1)?.id ?? '');
  return added.map(cell => cell.id);
}

export function promptSource(request: string, flags: string[] = []): string {
  return `${['%%agent', ...flags].join(' ')}\n${request}`;
}

/** `flag` takes itself out of the source once it has done its work. */
export function rerun(
  panel: NotebookPanel,
  prompt: ICellModel,
  flag: '--again' | '--refresh'
): Promise<void> {
  // Added only after the wait, so that a restart leaves no flag behind.
  const addFlag = ({ sharedModel }: ICellModel) => {
    const source = sharedModel.getSource();
    const found = /^(\s*%%agent)([ \t]+-[^\n]*)?[ \t]*\n?/.exec(source);
    if (found) {
      const flags = (found[2] ?? '').replace(/[ \t]+--(again|refresh)(?=\s|$)/g, '');
      sharedModel.setSource(`${found[1]}${flags} ${flag}\n${source.slice(found[0].length)}`);
    }
  };
  return once(panel, `rerun ${prompt.id}`, () => runForButton(panel, [prompt.id], addFlag));
}

/** Below the run's last cell, and with its flags, except those that apply only once. */
export function continuePlan(panel: NotebookPanel, prompt: ICellModel): Promise<void> {
  const { run } = markerOf(prompt);
  const cells = Array.from(panel.context.model.cells);
  const line = /^\s*%%agent[ \t]+(-[^\n]*)/.exec(prompt.sharedModel.getSource())?.[1] ?? '';
  const done = /(^|\s)--(again|refresh|(data|skill)[= ]\s*("[^"]*"|'[^']*'|\S+))/g;
  const flags = [line.replace(done, '').trim()].filter(Boolean);
  // Not translated, as the kernel knows it by these words.
  const source = promptSource('Continue the plan', flags);
  const last = cells.filter(cell => markerOf(cell).run === run).at(-1);
  return askAbout(panel, last ?? prompt, source);
}

export function undo(panel: NotebookPanel, run: string): Promise<void> {
  const notebook = links.get(panel.context)?.notebookId ?? '';
  const host = { [HOST_KEY]: { name: 'button', notebook, run } };
  const work = async (loaded: Reply | null) => {
    const reply = loaded && (await runQuietly(panel, '%agent undo', host));
    if (reply?.status === 'error') {
      Notification.error(reply.evalue, { autoClose: 8000 });
    }
    return [];
  };
  return once(panel, `undo ${run}`, () => runCell(panel, work));
}

export function fix(panel: NotebookPanel, cell: ICellModel): Promise<void> {
  return askAbout(panel, cell, '%agent fix');
}

export function mention(cell: ICellModel): string {
  return `@cell:${cell.id.slice(0, 8)}`;
}

export function explain(panel: NotebookPanel, cell: ICellModel): Promise<void> {
  const request = trans.__('Explain %1.', mention(cell));
  return askAbout(panel, cell, promptSource(request, ['--mode chat']));
}

export function edit(
  panel: NotebookPanel,
  cell: ICellModel,
  change: string
): Promise<void> {
  return askAbout(panel, cell, promptSource(trans.__('Edit %1: %2', mention(cell), change)));
}

export function promptOf(panel: NotebookPanel, run: string): ICellModel | undefined {
  return Array.from(panel.context.model.cells).find(cell => {
    const marker = markerOf(cell);
    return marker.role === 'prompt' && marker.run === run && marker.cell === cell.id;
  });
}

export function reveal(panel: NotebookPanel, id: string): void {
  const notebook = panel.content;
  const index = notebook.widgets.findIndex(cell => cell.model.id === id);
  if (index >= 0) {
    notebook.deselectAll();
    notebook.activeCellIndex = index;
    notebook.scrollToItem(index, 'smart').catch(() => null);
  }
}
