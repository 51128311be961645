/** What the kernel is told of a cell. The twin of `outline` in `protocol.py`. */
import { type ICellModel, isCodeCellModel } from '@jupyterlab/cells';
import type { IError } from '@jupyterlab/nbformat';

import { KEY, markerOf } from './marker';
import { OUTLINE_ERROR_CHARACTERS, OUTLINE_OUTPUT_CHARACTERS } from './protocol';

const TEXT_TYPES = ['text/plain', 'application/vnd.jupyter.stdout'];

export function outline(cell: ICellModel): object {
  return {
    id: cell.id,
    cell_type: cell.type,
    source: cell.sharedModel.getSource(),
    metadata: { [KEY]: markerOf(cell) },
    execution_count: isCodeCellModel(cell) ? cell.executionCount : null,
    // As the cells below a prompt are during Run All.
    ...(isCodeCellModel(cell) && cell.executionState === 'running' && { queued: true }),
    output: outputText(cell),
    error: (errorOf(cell)?.traceback ?? [])
      .join('\n')
      .slice(-OUTLINE_ERROR_CHARACTERS)
      .replace(/^[\udc00-\udfff]/, '')
  };
}

export function errorOf(cell: ICellModel): IError | undefined {
  for (let i = 0; isCodeCellModel(cell) && i < cell.outputs.length; i++) {
    const output = cell.outputs.get(i);
    if (output.type === 'error') {
      return output.toJSON() as IError;
    }
  }
}

/** Stop is raised as an error so that Run All halts, but nothing went wrong. */
export function wasStopped(cell: ICellModel): boolean {
  const error = errorOf(cell);
  return error?.ename === 'AgentError' && error.evalue === 'Stopped.';
}

function outputText(cell: ICellModel): string {
  const texts: string[] = [];
  for (let i = 0; isCodeCellModel(cell) && i < cell.outputs.length; i++) {
    const { data } = cell.outputs.get(i);
    const error = data['application/vnd.jupyter.error'] as { evalue?: string };
    const text = error?.evalue ?? TEXT_TYPES.map(type => data[type]).find(Boolean);
    if (typeof text === 'string') {
      texts.push(text.slice(0, OUTLINE_OUTPUT_CHARACTERS));
    }
  }
  // The cut may fall inside a surrogate pair.
  return texts
    .join('\n')
    .slice(0, OUTLINE_OUTPUT_CHARACTERS)
    .replace(/[\ud800-\udbff]$/, '');
}
