/** The twin of `apply_edit` in `jupyter_agent/agent/cell_edits.py`. */
import { type ICellModel, isCodeCellModel } from '@jupyterlab/cells';
import type { INotebookModel } from '@jupyterlab/notebook';

import { type IMarker, KEY, markerOf, quietly, setTags } from './marker';
import type { Edit, IInsert, IUpdate } from './protocol';

export function applyEdit(notebook: INotebookModel, edit: Edit): void {
  // Older files store no cell ids, so an answered prompt would reopen as a pasted one.
  const file: { nbformat_minor: number } = notebook.sharedModel;
  if (file.nbformat_minor < 5) {
    file.nbformat_minor = 5;
  }
  const cells = Array.from(notebook.cells);
  const id = edit.op === 'insert' ? edit.cell.id : edit.id;
  const index = cells.findIndex(cell => cell.id === id);
  const cell = cells[index];
  if (!cell) {
    if (edit.op === 'insert') {
      insert(notebook, place(cells, edit), edit);
    }
  } else if (edit.op === 'update') {
    update(cell, edit);
  } else if (edit.op === 'remove') {
    if (cell.sharedModel.getSource() === edit.source) {
      quietly(notebook, () => notebook.sharedModel.deleteCell(index));
    } else if (isCodeCellModel(cell)) {
      cell.executionState = 'idle';
    }
  } else if (edit.op === 'move') {
    const others = [null, ...cells.filter(other => other !== cell).map(other => other.id)];
    const target = others.indexOf(edit.after);
    if (target >= 0 && target !== index) {
      quietly(notebook, () => notebook.sharedModel.moveCell(index, target));
    }
  } else if (isCodeCellModel(cell)) {
    if (edit.op === 'insert' || edit.replace) {
      cell.outputs.clear();
    }
    if (edit.op === 'insert') {
      cell.executionState = 'running';
    } else {
      // They come from the user's own kernel, and widgets render only when trusted. But undo may
      // bring back outputs that came with the file.
      cell.trusted = !('untrusted' in edit);
      if (!cell.trusted) {
        // JupyterLab leaves this behind, and the server would sign the file by it.
        quietly(cell, () => cell.deleteMetadata('trusted'));
      }
      edit.outputs.forEach(output => cell.outputs.add(output));
    }
  }
}

function place(cells: ICellModel[], edit: IInsert): number {
  const run = (edit.cell.metadata[KEY] as IMarker | undefined)?.run;
  const sameRun = cells.map(cell => !!run && markerOf(cell).run === run);
  const candidates = [
    sameRun.lastIndexOf(true),
    cells.findIndex(cell => cell.id === edit.after)
  ];
  return (candidates.find(index => index >= 0) ?? cells.length - 1) + 1;
}

function insert(notebook: INotebookModel, index: number, edit: IInsert): void {
  const trust = edit.cell.cell_type === 'code' ? { trusted: true } : {};
  const metadata = { ...edit.cell.metadata, ...trust };
  quietly(notebook, () =>
    notebook.sharedModel.insertCell(index, { ...edit.cell, metadata })
  );
  const cell = notebook.cells.get(index);
  if (isCodeCellModel(cell)) {
    cell.executionState = 'running';
  }
}

function update(cell: ICellModel, edit: IUpdate): void {
  const [before, after] = edit.source ?? ['', ''];
  if (before !== after && cell.sharedModel.getSource() === before) {
    cell.sharedModel.transact(() => cell.sharedModel.setSource(after), !!edit.undoable);
  }
  quietly(cell, () => {
    if (edit.marker) {
      cell.setMetadata(KEY, edit.marker);
    } else if (edit.marker === null) {
      cell.deleteMetadata(KEY);
    }
  });
  setTags(cell, edit.tags ?? {});
  if (edit.running && isCodeCellModel(cell)) {
    cell.executionState = 'running';
  }
  if (edit.execution_count !== undefined && isCodeCellModel(cell)) {
    cell.executionCount = edit.execution_count;
    cell.executionState = 'idle';
  }
}
