/** The kernel's data, and questions to start with. */
import React from 'react';

import type { IData, IOverview } from '../protocol';
import { trans } from '../words';

const MAX_STARTERS = 4;

export function DataList(props: {
  data: IData[];
  open: boolean;
  onPick: (name: string) => void;
}): React.JSX.Element {
  return (
    <details className="jp-agent-data" open={props.open}>
      <summary>{trans.__('Data in the kernel (%1)', props.data.length)}</summary>
      <ul>
        {props.data.map(({ name, kind, shape }) => (
          <li key={name}>
            <button title={trans.__('Mention it')} onClick={() => props.onPick(name)}>
              <code>{name}</code>
              <span title={kind}>
                {shape.map(size => size.toLocaleString()).join(' × ') || kind}
              </span>
            </button>
          </li>
        ))}
      </ul>
    </details>
  );
}

export function startersFor({ data, files }: IOverview): string[] {
  const byTable = data.map(({ name, numbers, groups, dates }) => {
    const [number, other] = numbers;
    const questions = [
      trans.__('Summarise %1, with its missing values.', name),
      number && groups[0] && trans.__('Chart the mean %1 by %2 in %3.', number, groups[0], name),
      number && dates[0] && trans.__('How does %1 change over %2 in %3?', number, dates[0], name),
      other && trans.__('How are %1 and %2 related in %3?', number, other, name)
    ];
    return questions.filter(question => !!question) as string[];
  });
  const loads = files.map(file => trans.__('Load %1 and describe it.', file));
  // The richest table first, as it makes the most telling questions.
  byTable.sort((a, b) => b.length - a.length);
  return [...byTable.flat(), ...loads].slice(0, MAX_STARTERS);
}
