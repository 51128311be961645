/** What a widget can do to the notebook that shows it. These are the user's edits, and undo. */
import type { Cell } from '@jupyterlab/cells';
import { NotebookActions, type NotebookPanel } from '@jupyterlab/notebook';
import type { PartialJSONObject } from '@lumino/coreutils';

import { KEY, markerOf, sourceHash } from '../marker';

export const panels = new Set<NotebookPanel>();

const ELSEWHERE = 'This works only where the chart is shown in its notebook.';

/** Replace and run the cell that shows `node`. Returns why not, if it can't be done. */
export function rewriteCell(
  node: Node,
  expectedHash: string,
  source: string,
  chart: PartialJSONObject
): string {
  const [panel, cell] = locate(node) ?? [];
  if (!panel || !cell) {
    return ELSEWHERE;
  }
  const shared = cell.model.sharedModel;
  if (sourceHash(shared.getSource()) !== expectedHash) {
    return 'You have edited this cell, so it was left as it is. Undo your edit to use Keep.';
  }
  shared.transact(() => {
    shared.setSource(source);
    cell.model.setMetadata(KEY, { ...markerOf(cell.model), chart });
  });
  run(panel, cell);
  return '';
}

/** Add and run a cell below the one that shows `node`, or below the rest of its run. */
export function addCell(node: Node, source: string): string {
  const [panel, cell] = locate(node) ?? [];
  if (!panel?.model || !cell) {
    return ELSEWHERE;
  }
  const notebook = panel.content;
  const agentsRun = markerOf(cell.model).run;
  let index = notebook.widgets.indexOf(cell) + 1;
  const next = () => notebook.widgets[index];
  while (agentsRun && next() && markerOf(next()!.model).run === agentsRun) {
    index++;
  }
  const metadata = { trusted: true };
  panel.model.sharedModel.insertCell(index, { cell_type: 'code', source, metadata });
  notebook.activeCellIndex = index;
  run(panel, next()!);
  void notebook.scrollToItem(index);
  return '';
}

function locate(node: Node): [NotebookPanel, Cell] | undefined {
  for (const panel of panels) {
    const cell = panel.content.widgets.find(one => one.node.contains(node));
    if (cell) {
      return [panel, cell];
    }
  }
  return undefined;
}

function run(panel: NotebookPanel, cell: Cell): void {
  void NotebookActions.runCells(panel.content, [cell], panel.sessionContext);
}
