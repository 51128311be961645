import React from 'react';

import type { IMarker } from '../marker';
import type { IItem } from '../protocol';
import { trans } from '../words';

const MARKS: Record<string, string> = {
  pending: '○',
  running: '▸',
  done: '✓',
  failed: '✗',
  blocked: '⊘'
};

/** A plan's steps and the sub-agents, with how far they are. */
export function Checklist({ items }: { items: IItem[] }): React.JSX.Element | null {
  return items.length ? (
    <ol className="jp-agent-checklist" aria-label={trans.__('Plan')}>
      {items.map(({ status, text, detail }, index) => (
        <li key={index} data-status={status}>
          <span role="img" aria-label={status} title={status}>
            {MARKS[status] ?? '–'}
          </span>
          <span>
            {text}
            {detail && <span className="jp-agent-quiet"> · {detail}</span>}
          </span>
        </li>
      ))}
    </ol>
  ) : null;
}

/** Anyone may have edited a notebook, so nothing is taken for granted. */
export function storedItems({ plan }: IMarker): IItem[] {
  const steps = Array.isArray(plan?.steps) ? (plan.steps as unknown[]) : [];
  return steps.map(step => {
    const { status, description, result } = (step ?? {}) as Record<string, unknown>;
    const words = (value: unknown) => (typeof value === 'string' ? value : '');
    return { status: words(status), text: words(description), detail: words(result) };
  });
}
