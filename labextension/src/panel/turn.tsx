import { isCodeCellModel } from '@jupyterlab/cells';
import type { NotebookPanel } from '@jupyterlab/notebook';
import { codeIcon } from '@jupyterlab/ui-components';
import React from 'react';

import { reveal } from '../actions';
import { ownMarker } from '../marker';
import { offersOf } from '../offers';
import { errorOf } from '../outline';
import type { IItem } from '../protocol';
import { Action, Question } from '../question';
import type { Run } from '../run';
import { trans } from '../words';
import { Checklist, storedItems } from './checklist';
import { Markdown } from './markdown';
import { gistOf, headingOf, type ITurn, pictureOf, reportOf } from './turns';

interface IProps {
  panel: NotebookPanel;
  turn: ITurn;
}

export function Turn(props: IProps & { run?: Run }): React.JSX.Element {
  const { panel, turn, run } = props;
  const remarks = run?.status?.remarks ?? ownMarker(turn.prompt).remarks;
  const followLink = (event: React.MouseEvent) => {
    const href = (event.target as Element).closest('a')?.getAttribute('href') ?? '';
    if (href.startsWith('#')) {
      event.preventDefault();
      reveal(panel, href.replace('#cell-id=', ''));
    }
  };
  return (
    <article className="jp-agent-turn" onClick={followLink}>
      {[turn.request, ...(Array.isArray(remarks) ? (remarks as unknown[]) : [])].map((text, index) => (
        <button
          key={index}
          className="jp-agent-request"
          title={trans.__('Show in the notebook')}
          onClick={() => reveal(panel, turn.prompt.id)}
        >
          {String(text).slice(0, 2000)}
        </button>
      ))}
      <Checklist items={run ? (run.status?.checklist ?? []) : planOf(turn)} />
      <ol className="jp-agent-steps" aria-label={trans.__('Steps')}>
        {turn.steps.map(step => (
          <li key={step.id}>
            <button
              title={trans.__('Show in the notebook')}
              onClick={() => reveal(panel, step.id)}
            >
              {step.type === 'code' ? (
                <>
                  <codeIcon.react tag="span" width="14px" aria-hidden />
                  <code>{gistOf(step)}</code>
                </>
              ) : (
                <b>{headingOf(step)}</b>
              )}
            </button>
            <Picture source={pictureOf(step)} onClick={() => reveal(panel, step.id)} />
          </li>
        ))}
      </ol>
      {run ? <Live {...props} run={run} /> : <Ended {...props} />}
    </article>
  );
}

/** The step's button above it does the same from the keyboard. */
function Picture(props: { source?: string; onClick: () => void }): React.JSX.Element | null {
  return props.source ? (
    <img src={props.source} alt={trans.__('The figure of this step')} onClick={props.onClick} />
  ) : null;
}

function planOf({ prompt }: ITurn): IItem[] {
  const marker = ownMarker(prompt);
  return marker.undone ? [] : storedItems(marker);
}

function Live({ panel, run }: IProps & { run: Run }): React.JSX.Element {
  const { status, question } = run;
  return (
    <>
      {run.reasoning && (
        <details className="jp-agent-quiet">
          <summary>{trans.__('Reasoning')}</summary>
          <p className="jp-agent-reasoning">{run.reasoning}</p>
        </details>
      )}
      {run.text && <Markdown source={run.text} rendermime={panel.content.rendermime} />}
      {question && <Question key={question.id} run={run} question={question} />}
      <p className="jp-agent-quiet">
        <span className="jp-agent-activity" role="status">
          {status?.activity}…
        </span>{' '}
        {status?.figures}
      </p>
      {typeof status?.fraction === 'number' && (
        <progress value={status.fraction} aria-label={status.activity} />
      )}
    </>
  );
}

function Ended({ panel, turn }: IProps): React.JSX.Element {
  const { prompt, answer } = turn;
  const { summary, undone } = ownMarker(prompt);
  const isQueued = isCodeCellModel(prompt) && prompt.executionState === 'running';
  const warnings = String(summary?.warnings ?? '').split('\n').filter(Boolean);
  const shownAbove = planOf(turn).map(({ status, text }) => `[${status}] ${text}`);
  const [ending, ...lines] = reportOf(prompt).filter(
    line => !warnings.includes(line) && !shownAbove.some(start => line.startsWith(start))
  );
  const offers = [prompt, answer].flatMap(cell => (cell ? offersOf(panel, cell) : []));
  const error = errorOf(prompt);
  if (isQueued) {
    return <p className="jp-agent-quiet">{trans.__('Waiting for the kernel…')}</p>;
  }
  return (
    <>
      {answer && (
        <Markdown
          source={answer.sharedModel.getSource()}
          rendermime={panel.content.rendermime}
        />
      )}
      {error && <p className="jp-agent-note jp-mod-error">{error.evalue}</p>}
      {warnings.map(warning => (
        <p key={warning} className="jp-agent-note jp-mod-warn">
          {warning}
        </p>
      ))}
      {lines.length ? (
        <details className="jp-agent-quiet" open={undone}>
          <summary>{ending}</summary>
          {lines.map((line, index) => (
            <p key={index}>{line}</p>
          ))}
        </details>
      ) : (
        <p className="jp-agent-quiet">
          {ending ?? (answer || error ? '' : trans.__('Not asked yet.'))}
        </p>
      )}
      <div className="jp-agent-row">
        {offers.map(({ label, title, take }) => (
          <Action key={label} label={label} title={title} onClick={take} />
        ))}
      </div>
    </>
  );
}
