/** The foot of the panel: the prompt box, the pickers, and Send or Stop. */
import type { EditorView } from '@codemirror/view';
import { HTMLSelect } from '@jupyterlab/ui-components';
import React, { useReducer } from 'react';

import { mention } from '../actions';
import type { IOverview } from '../protocol';
import { Action, Stop } from '../question';
import type { Run } from '../run';
import type { IStored } from '../server';
import { trans } from '../words';
import { Composer, type IMention } from './composer';
import type { KernelWatch } from './kernel';
import type { Outbox } from './outbox';
import { recall, remember } from './remembered';
import { gistOf } from './turns';

const MAX_REQUEST_CHARACTERS = 100_000;

/** The same for every notebook, and changed only by the user. Empty means the default. */
const picked = { mode: recall('mode'), model: recall('model') };

export function Asking(props: {
  watch: KernelWatch;
  outbox: Outbox;
  stored: IStored | null;
  box: React.MutableRefObject<EditorView | null>;
  history: string[];
}): React.JSX.Element {
  const { watch, outbox } = props;
  const { overview, link, panel } = watch;
  const [, redraw] = useReducer((count: number) => count + 1, 0);
  const run = link.liveRun;
  const isTooLong = () => outbox.text.length > MAX_REQUEST_CHARACTERS;
  const canSend = () =>
    ['ready', 'busy', 'starting'].includes(watch.condition) &&
    !!link.kernel &&
    !!outbox.text.trim() &&
    !isTooLong();
  const send = () => {
    if (!canSend()) {
      return;
    }
    const { mode, model } = picked;
    const text = outbox.take();
    if (run) {
      void outbox.tell(run, text);
    } else {
      const flags = [mode && `--mode ${mode}`, model && `--model ${model}`].filter(Boolean);
      const defaultModel = model ? undefined : overview?.model;
      // A request that has come back may have found another model than the picker shows.
      void outbox.send(panel, { text, flags, defaultModel }).then(() => {
        return outbox.problem ? watch.look() : undefined;
      });
    }
    props.box.current?.focus();
  };
  const mentions = (): IMention[] => {
    const named = (kind: string) => (name: string) => ({ text: `@${name}`, label: `@${name}`, kind });
    const cells = Array.from(panel.context.model.cells, cell => ({
      text: mention(cell),
      label: gistOf(cell),
      kind: trans.__('cell')
    }));
    return [
      ...(overview?.names ?? []).map(named(trans.__('variable'))),
      ...(overview?.files ?? []).map(named(trans.__('file'))),
      ...cells.filter(cell => cell.label && !cell.label.startsWith('%%agent')).reverse()
    ];
  };
  const picker = (name: keyof typeof picked, label: string, options: Record<string, string>) => (
    <HTMLSelect
      aria-label={label}
      title={options[picked[name]]}
      value={picked[name]}
      options={Object.entries(options).map(([value, label]) => ({ value, label }))}
      onChange={event => {
        picked[name] = event.target.value;
        remember(name, picked[name]);
        redraw();
      }}
    />
  );
  const problem = isTooLong()
    ? trans.__('That is over 100,000 characters. Put long data in a file, and name it.')
    : outbox.text && outbox.problem;

  return (
    <div className="jp-agent-asking">
      {problem && (
        <p className="jp-agent-note jp-mod-warn" role="alert">
          {problem}
        </p>
      )}
      <div className="jp-agent-composer">
        <Composer
          box={props.box}
          notebook={panel.context.model}
          outbox={outbox}
          placeholder={hintFor(run)}
          history={props.history}
          mentions={mentions}
          onSend={send}
        />
        <div className="jp-agent-row jp-agent-pickers">
          {/* The pickers don't apply to a run that has begun. */}
          {run ? (
            <Stop run={run} />
          ) : (
            <>
              {picker('mode', trans.__('Mode'), {
                '': trans.__('Analyze'),
                chat: trans.__('Chat'),
                plan: trans.__('Plan'),
                general: trans.__('General')
              })}
              {picker('model', trans.__('Model'), modelOptions(overview, props.stored))}
            </>
          )}
          <Action label={trans.__('Send')} look="main" disabled={!canSend()} onClick={send} />
        </div>
      </div>
    </div>
  );
}

/** The picked model is always among them, or the picker would show another than is used. */
function modelOptions(overview: IOverview | null, stored: IStored | null): Record<string, string> {
  const standard = overview?.model;
  const withKeys = (stored?.providers ?? [])
    .filter(provider => provider.has_key && provider.default_model)
    .map(provider => `${provider.name}:${provider.default_model}`);
  const others = ['embedded', ...withKeys, ...(overview?.agents ?? [])].filter(name => name !== standard);
  return {
    '': standard || trans.__('Default model'),
    ...Object.fromEntries([...others, picked.model].filter(Boolean).map(name => [name, name]))
  };
}

function hintFor(run?: Run): string {
  if (!run) {
    return trans.__('Ask about your data. @ names a variable, file or cell');
  }
  if (!run.question) {
    return trans.__('Steer the run: the model gets this at its next step');
  }
  return run.question.kind === 'open'
    ? trans.__('Answer the question')
    : trans.__('Type yes, or say what to do instead');
}
