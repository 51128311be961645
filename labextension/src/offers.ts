/** The buttons that apply to a cell, under the cell and in the panel alike. */
import type { ICellModel } from '@jupyterlab/cells';
import type { NotebookPanel } from '@jupyterlab/notebook';

import { continuePlan, fix, promptOf, rerun, undo } from './actions';
import { links } from './link';
import { isPrompt, ownMarker } from './marker';
import { errorOf } from './outline';
import { trans } from './words';

export interface IOffer {
  label: string;
  title: string;
  take: () => Promise<void>;
}

export function isPython(panel: NotebookPanel): boolean {
  return ['python', ''].includes(panel.context.model.defaultKernelLanguage.toLowerCase());
}

export function offersOf(panel: NotebookPanel, cell: ICellModel): IOffer[] {
  const link = links.get(panel.context);
  const { role, run = '', stale, plan, continued, undone } = ownMarker(cell);
  const error = errorOf(cell);
  const offers: IOffer[] = [];
  if (link?.liveRun || !(role || error)) {
    return offers;
  }
  const source = cell.sharedModel.getSource();
  if (plan?.status && plan.status !== 'done' && !continued && !undone) {
    offers.push({
      label: trans.__('Continue'),
      title: trans.__('Go on with the unfinished plan'),
      take: () => continuePlan(panel, cell)
    });
  }
  if (role === 'prompt' && link?.state?.undoable === run) {
    offers.push({
      label: trans.__('Undo'),
      title: trans.__("Take back this run's variables, cells and conversation"),
      take: () => undo(panel, run)
    });
  }
  if (/^\s*%%agent\s/.test(source)) {
    offers.push({
      label: trans.__('Ask again'),
      title: trans.__('Take this run back, and ask anew'),
      take: () => rerun(panel, cell, '--again')
    });
  }
  const prompt = role === 'answer' && stale ? promptOf(panel, run) : undefined;
  if (prompt?.sharedModel.getSource().includes('%%agent')) {
    offers.push({
      label: trans.__('Refresh'),
      title: trans.__("Run this answer's cells again, and reword it from their outputs"),
      take: () => rerun(panel, prompt, '--refresh')
    });
  }
  if (error && error.ename !== 'KeyboardInterrupt' && !isPrompt(source) && isPython(panel)) {
    offers.push({
      label: trans.__('Fix'),
      title: trans.__('Have the agent propose a fix'),
      take: () => fix(panel, cell)
    });
  }
  return offers;
}
