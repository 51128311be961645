import type { ICellModel } from '@jupyterlab/cells';
import type { INotebookModel } from '@jupyterlab/notebook';

import { isAnswered, markerOf, setTags, SKIP_TAG } from './marker';

/** An edited or pasted prompt is open again, so nbconvert and papermill must not skip it. */
export function keepSkipTagsTrue(notebook: INotebookModel): void {
  const watch = (cell: ICellModel) => {
    check(cell);
    cell.sharedModel.changed.connect((_, change) => {
      if (change.sourceChange || change.metadataChange) {
        check(cell);
      }
    });
  };
  Array.from(notebook.cells).forEach(watch);
  notebook.cells.changed.connect((_, change) => change.newValues.forEach(watch));
}

function check(cell: ICellModel): void {
  // Later, because the shared model is still in the middle of its change.
  queueMicrotask(() => {
    if (!cell.isDisposed && markerOf(cell).role === 'prompt') {
      setTags(cell, { [SKIP_TAG]: isAnswered(cell) });
    }
  });
}
