/** The twin of `jupyter_agent/base/metadata.py`. */
import type { ICellModel } from '@jupyterlab/cells';
import type { INotebookModel } from '@jupyterlab/notebook';

export const KEY = 'jupyter_agent';
export const SKIP_TAG = 'skip-execution';

export interface IMarker {
  run?: string;
  role?: string;
  cell?: string;
  hash?: string;
  answered?: boolean;
  undone?: boolean;
  stale?: boolean;
  prompt?: string;
  chart?: { recipe?: { kind?: string; x?: string; y?: string } };
  heading?: string;
  agent?: string;
  plan?: { status?: string; steps?: unknown };
  continued?: boolean;
  remarks?: unknown;
  traced?: unknown;
  outdated?: unknown;
  summary?: { warnings?: string };
}

export function markerOf(cell: ICellModel): IMarker {
  return (cell.sharedModel.getMetadata(KEY) as IMarker | undefined) ?? {};
}

/** A cell's marker, unless it came with a paste from another cell. */
export function ownMarker(cell: ICellModel): IMarker {
  const marker = markerOf(cell);
  return marker.cell === cell.id ? marker : {};
}

export function isPrompt(source: string): boolean {
  return /^\s*(%|(#.*\n\s*)*)%agent(\s|$)/.test(source);
}

export function isAnswered(cell: ICellModel): boolean {
  const marker = markerOf(cell);
  return (
    marker.answered === true &&
    marker.cell === cell.id &&
    marker.hash === sourceHash(cell.sharedModel.getSource())
  );
}

export function setTags(cell: ICellModel, wanted: Record<string, boolean>) {
  const before = (cell.sharedModel.getMetadata('tags') ?? []) as string[];
  if (Object.entries(wanted).every(([tag, on]) => before.includes(tag) === on)) {
    return;
  }
  const tags = [
    ...before.filter(tag => !(tag in wanted)),
    ...Object.keys(wanted).filter(tag => wanted[tag])
  ];
  quietly(cell, () =>
    tags.length ? cell.setMetadata('tags', tags) : cell.deleteMetadata('tags')
  );
}

/** Keep a change out of the user's undo history. */
export function quietly(
  model: ICellModel | INotebookModel,
  change: () => void
): void {
  model.sharedModel.transact(change, false);
}

export function sourceHash(source: string): string {
  const text = source
    .replace(/^[ \t\r\n]+|[ \t\r\n]+$/g, '')
    .replaceAll('\r\n', '\n');
  let crc = ~0;
  for (const byte of new TextEncoder().encode(text)) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) {
      crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
    }
  }
  return (~crc >>> 0).toString(16).padStart(8, '0');
}
