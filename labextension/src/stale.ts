/** The twin of `after_rerun` in `jupyter_agent/notebook/stale.py`. */
import type { ICodeCellModel } from '@jupyterlab/cells';
import type { IMimeBundle, IOutput } from '@jupyterlab/nbformat';
import type { INotebookModel } from '@jupyterlab/notebook';
import type { PartialJSONObject } from '@lumino/coreutils';

import { applyEdit } from './edits';
import { ownMarker, sourceHash } from './marker';
import { noLongerShown } from './traced';

const NOTICE = '> **Stale:** ';
const RAN_AGAIN =
  '> **Stale:** a cell was run again, and no longer shows a number in this answer.\n\n';

export function markStaleAnswers(notebook: INotebookModel, ran: ICodeCellModel): void {
  let text: string | null | undefined;
  for (const answer of Array.from(notebook.cells)) {
    const marker = ownMarker(answer);
    const traced = (Array.isArray(marker.traced) ? marker.traced : []) as { cell?: string }[];
    if (!traced.some(entry => entry?.cell === ran.id)) {
      continue;
    }
    text ??= textOf(ran);
    const before = (Array.isArray(marker.outdated) ? marker.outdated : []) as string[];
    const isGone = text !== null && noLongerShown(traced, ran.id, text).length > 0;
    if (isGone === before.includes(ran.id)) {
      continue;
    }
    const outdated = isGone ? [...before, ran.id] : before.filter(id => id !== ran.id);
    const source = answer.sharedModel.getSource();
    const next = (outdated.length ? RAN_AGAIN : '') + source.replace(RAN_AGAIN, '');
    const hash = marker.hash === sourceHash(source) ? sourceHash(next) : marker.hash;
    const stale = next.includes(NOTICE);
    applyEdit(notebook, {
      op: 'update',
      id: answer.id,
      source: [source, next],
      marker: { ...marker, hash, stale, outdated } as PartialJSONObject
    });
  }
}

/** All that the outputs say. Null for a figure that the kernel has not put in words. */
function textOf(cell: ICodeCellModel): string | null {
  const parts = cell.outputs.toJSON().flatMap((output: IOutput) => {
    const data = (output.data ?? {}) as IMimeBundle;
    const kinds = Object.keys(data).filter(kind => /^text\/|^application\/json/.test(kind));
    const alt = (output.metadata as { alt?: string } | undefined)?.alt;
    const hasWords = !/^(<.*>)?$/s.test(joined(data['text/plain']));
    const texts = (hasWords ? ['text/plain'] : kinds).map(kind =>
      kind === 'text/html' ? withoutTags(joined(data[kind])) : joined(data[kind])
    );
    const isPicture = Object.keys(data).some(kind => kind.startsWith('image/'));
    const isMute = 'application/vnd.plotly.v1+json' in data || (isPicture && alt === undefined);
    return isMute ? [null] : [joined(output.text), alt, ...texts];
  });
  return parts.includes(null) ? null : parts.join('\n').replace(/\x1b\[[0-9;]*m/g, '');
}

function joined(value: unknown): string {
  const parts = [value ?? ''].flat();
  return parts.map(part => (typeof part === 'string' ? part : JSON.stringify(part))).join('');
}

function withoutTags(html: string): string {
  return html.replace(/<(script|style)\b.*?(<\/\1>|$)/gis, '').replace(/<[^<>]*>/g, ' ');
}
