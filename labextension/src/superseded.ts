/** The user's way to set the mark of `jupyter_agent/notebook/superseded.py`. */
import type { ICellModel } from '@jupyterlab/cells';

import { button } from './elements';
import { KEY, markerOf } from './marker';
import { trans } from './words';

interface IMark {
  superseded?: unknown;
  superseded_by?: string;
}

export function isSuperseded(answer: ICellModel): boolean {
  return !!(markerOf(answer) as IMark).superseded;
}

export function supersedeButton(answer: ICellModel): HTMLElement {
  const take = () => toggle(answer);
  return isSuperseded(answer)
    ? button(trans.__('Superseded: put back'), take, trans.__('Have reports show it again'))
    : button(trans.__('Supersede'), take, trans.__('Leave it and its charts out of reports'));
}

function toggle(answer: ICellModel): void {
  const marker = { ...markerOf(answer) } as IMark;
  const wasSuperseded = marker.superseded;
  // The mark is the user's from now on, so undoing a run won't change it.
  delete marker.superseded_by;
  delete marker.superseded;
  answer.setMetadata(KEY, wasSuperseded ? marker : { ...marker, superseded: true });
}
