/** The foot of the panel: the prompt box, the pickers, and Send or Stop. */
import { HTMLSelect } from '@jupyterlab/ui-components';
import React, { useState } from 'react';

import { ask, mention, promptSource } from '../actions';
import { Action } from '../question';
import type { IStored } from '../server';
import { trans } from '../words';
import { Composer, type IMention } from './composer';
import type { KernelWatch } from './kernel';
import { gistOf } from './turns';

const MAX_REQUEST_CHARACTERS = 100_000;

export function Asking(props: {
  watch: KernelWatch;
  stored: IStored | null;
  box: React.RefObject<HTMLTextAreaElement>;
  draft: string;
  history: string[];
  onDraft: (draft: string) => void;
}): React.JSX.Element {
  const { watch, draft, onDraft } = props;
  const { overview, condition, link, panel } = watch;
  const [mode, setMode] = useState('');
  const [model, setModel] = useState('');
  const run = link.liveRun;
  const isTooLong = draft.length > MAX_REQUEST_CHARACTERS;
  const canSend =
    ['ready', 'busy', 'starting'].includes(condition) && !!link.kernel && !!draft.trim() && !isTooLong;

  const send = async () => {
    if (canSend) {
      const request = draft.trim();
      const flags = [mode && `--mode ${mode}`, model && `--model ${model}`].filter(Boolean);
      onDraft('');
      if (!(await run?.steer(request))) {
        await ask(panel, promptSource(request, flags));
      }
    }
  };
  const mentions = (): IMention[] => [
    ...(overview?.names ?? []).map(name => ({ text: `@${name}`, detail: trans.__('variable') })),
    ...(overview?.files ?? []).map(file => ({ text: `@${file}`, detail: trans.__('file') })),
    ...Array.from(panel.context.model.cells, cell => ({
      text: mention(cell),
      detail: gistOf(cell)
    }))
      .filter(cell => cell.detail)
      .reverse()
  ];
  const others = (props.stored?.providers ?? [])
    .filter(provider => provider.has_key && provider.default_model)
    .map(provider => `${provider.name}:${provider.default_model}`);
  const models = ['embedded', ...others].filter(name => name !== overview?.model);
  const modeNames: Record<string, string> = {
    analyze: trans.__('Analyze'),
    chat: trans.__('Chat'),
    plan: trans.__('Plan'),
    general: trans.__('General')
  };

  return (
    <div className="jp-agent-asking">
      {condition === 'busy' && !run && (
        <p className="jp-agent-quiet jp-agent-busy">
          {trans.__('The kernel is busy. A request will wait its turn.')}
        </p>
      )}
      {isTooLong && (
        <p className="jp-agent-note jp-mod-error" role="alert">
          {trans.__('That is over 100,000 characters. Put long data in a file, and name it.')}
        </p>
      )}
      <Composer
        box={props.box}
        value={draft}
        placeholder={
          run
            ? trans.__('Steer it: the model hears this at its next step')
            : trans.__('Ask about your data. @ names a variable, file or cell')
        }
        history={props.history}
        mentions={mentions}
        onChange={onDraft}
        onSend={() => void send()}
      />
      <div className="jp-agent-row jp-agent-pickers" data-running={Boolean(run)}>
        <HTMLSelect
          aria-label={trans.__('Mode')}
          value={mode}
          onChange={event => setMode(event.target.value)}
          options={(overview?.modes ?? ['analyze']).map((name, index) => ({
            value: index ? name : '',
            label: modeNames[name] ?? name
          }))}
        />
        <HTMLSelect
          aria-label={trans.__('Model')}
          title={model || overview?.model}
          value={model}
          onChange={event => setModel(event.target.value)}
          options={[
            { value: '', label: overview?.model || trans.__('Default model') },
            ...models.map(name => ({ value: name, label: name }))
          ]}
        />
        {run && <Action label={trans.__('Stop')} look="warn" onClick={() => run.stop()} />}
        <Action label={trans.__('Send')} look="main" disabled={!canSend} onClick={send} />
      </div>
    </div>
  );
}
