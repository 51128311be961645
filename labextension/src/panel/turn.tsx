import { type ICellModel, isCodeCellModel } from '@jupyterlab/cells';
import type { NotebookPanel } from '@jupyterlab/notebook';
import { codeIcon } from '@jupyterlab/ui-components';
import React from 'react';

import { rerun, reveal } from '../actions';
import { copyAnswer } from '../answers';
import { ownMarker } from '../marker';
import { CELL_MENTION, cellLabel } from '../mentions';
import { offersOf } from '../offers';
import { errorOf, wasStopped } from '../outline';
import type { IItem } from '../protocol';
import { Action } from '../question';
import type { Run } from '../run';
import { trans } from '../words';
import { Checklist, storedItems } from './checklist';
import { Markdown } from './markdown';
import { gistOf, headingOf, type IPicture, type ITurn, pictureOf, reportOf } from './turns';

const MAX_REQUEST_SHOWN = 2000;
const MAX_STEPS_UNFOLDED = 4;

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
          <Request panel={panel} text={String(text)} />
        </button>
      ))}
      <Checklist items={run ? (run.status?.checklist ?? []) : planOf(turn)} />
      <Steps panel={panel} turn={turn} isFolded={!run && turn.steps.length > MAX_STEPS_UNFOLDED} />
      {run ? <Live {...props} run={run} /> : <Ended {...props} />}
    </article>
  );
}

/** A request that is not a cell yet, because the kernel is busy. */
export function Waiting(props: {
  panel: NotebookPanel;
  text: string;
  onCancel: () => void;
}): React.JSX.Element {
  return (
    <div className="jp-agent-turn">
      <p className="jp-agent-request">
        <Request panel={props.panel} text={props.text} />
      </p>
      <div className="jp-agent-row jp-agent-waiting">
        <span className="jp-agent-quiet">{trans.__('Waiting for the kernel…')}</span>
        <Action label={trans.__('Cancel')} look="quiet" onClick={props.onCancel} />
      </div>
    </div>
  );
}

function Request({ panel, text }: { panel: NotebookPanel; text: string }): React.JSX.Element {
  // Splitting leaves the mentions at the odd places.
  const parts = text.slice(0, MAX_REQUEST_SHOWN).split(CELL_MENTION);
  const chip = (mention: string, key: number) => (
    <code key={key} className="jp-agent-chip">
      {cellLabel(panel.context.model, mention)}
    </code>
  );
  return <>{parts.map((part, index) => (index % 2 ? chip(part, index) : part))}</>;
}

/** The model's words, in which it may name a cell by its id too. */
function Prose({ panel, source }: { panel: NotebookPanel; source: string }): React.JSX.Element {
  const named = source.replace(
    new RegExp(`\`?${CELL_MENTION.source}\`?`, 'g'),
    (_, mention: string) => `\`${cellLabel(panel.context.model, mention).replaceAll('`', '')}\``
  );
  return <Markdown source={named} rendermime={panel.content.rendermime} />;
}

/** A long run's steps are folded once it has ended. Its figures stay in sight. */
function Steps({ panel, turn, isFolded }: IProps & { isFolded: boolean }): React.JSX.Element {
  const picture = (step: ICellModel) => (
    <Picture key={step.id} {...pictureOf(step)} onClick={() => reveal(panel, step.id)} />
  );
  const list = (
    <ol className="jp-agent-steps" aria-label={trans.__('Steps')}>
      {turn.steps.map(step => (
        <li key={step.id}>
          <button title={trans.__('Show in the notebook')} onClick={() => reveal(panel, step.id)}>
            {step.type === 'code' ? (
              <>
                <codeIcon.react tag="span" width="14px" aria-hidden />
                <code>{gistOf(step)}</code>
              </>
            ) : (
              <b>{headingOf(step)}</b>
            )}
          </button>
          {!isFolded && picture(step)}
        </li>
      ))}
    </ol>
  );
  return isFolded ? (
    <>
      <details className="jp-agent-quiet">
        <summary>{trans.__('Steps')}</summary>
        {list}
      </details>
      {turn.steps.map(picture)}
    </>
  ) : (
    list
  );
}

/** The step's button above it does the same from the keyboard. */
function Picture(props: Partial<IPicture> & { onClick: () => void }): React.JSX.Element | null {
  return props.source ? (
    <img
      className={props.isPlot ? 'jp-agent-figure jp-agent-picture' : 'jp-agent-figure'}
      src={props.source}
      alt={trans.__('The figure of this step')}
      onClick={props.onClick}
    />
  ) : null;
}

function planOf({ prompt }: ITurn): IItem[] {
  const marker = ownMarker(prompt);
  return marker.undone ? [] : storedItems(marker);
}

function Live({ panel, run }: IProps & { run: Run }): React.JSX.Element {
  const { status } = run;
  return (
    <>
      {run.reasoning && (
        <details className="jp-agent-quiet">
          <summary>{trans.__('Reasoning')}</summary>
          <p className="jp-agent-reasoning">{run.reasoning}</p>
        </details>
      )}
      {run.text && <Prose panel={panel} source={run.text} />}
      <p className="jp-agent-quiet">
        <span className="jp-agent-activity" role="status" data-waiting={!!run.question}>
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
  // What was undone is shown unfolded, and needs no count of tokens beside it.
  const leftOut = undone ? ['This run: '] : shownAbove;
  const [ending, ...lines] = reportOf(prompt).filter(
    line => !warnings.includes(line) && !leftOut.some(start => line.startsWith(start))
  );
  const offers = [prompt, answer].flatMap(cell => (cell ? offersOf(panel, cell) : []));
  const error = errorOf(prompt);
  const isUnasked = !ending && !answer && !error;
  if (isQueued) {
    return <p className="jp-agent-quiet">{trans.__('Waiting for the kernel…')}</p>;
  }
  return (
    <>
      {answer && (
        <div className={`jp-agent-answer ${ownMarker(answer).stale ? 'jp-agent-stale' : ''}`}>
          <Prose panel={panel} source={answer.sharedModel.getSource()} />
        </div>
      )}
      {error && !wasStopped(prompt) && <p className="jp-agent-note jp-mod-error">{error.evalue}</p>}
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
          {ending ?? (isUnasked ? trans.__('Not asked yet.') : wasStopped(prompt) && error?.evalue)}
        </p>
      )}
      <div className="jp-agent-row jp-agent-actions">
        {answer && (
          <Action
            label={trans.__('Copy')}
            look="quiet"
            onClick={event => copyAnswer(answer, event.currentTarget)}
          />
        )}
        {offers.map(({ label, title, take }) => (
          <Action key={label} label={label} look="quiet" title={title} onClick={take} />
        ))}
        {isUnasked && !offers.length && (
          <Action label={trans.__('Ask')} look="quiet" onClick={() => rerun(panel, prompt, '--again')} />
        )}
      </div>
    </>
  );
}
