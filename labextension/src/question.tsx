import { Button } from '@jupyterlab/ui-components';
import React, { useState } from 'react';

import type { IQuestion } from './protocol';
import type { Run } from './run';
import { trans } from './words';

export function Action(props: {
  label: string;
  onClick?: () => unknown;
  look?: 'main' | 'warn';
  title?: string;
  disabled?: boolean;
}): React.JSX.Element {
  return (
    <Button
      className={`jp-agent-action jp-mod-${props.look ?? 'plain'}`}
      type={props.onClick ? 'button' : 'submit'}
      title={props.title}
      disabled={props.disabled}
      onClick={props.onClick}
    >
      {props.label}
    </Button>
  );
}

/** A question from the kernel. Give it the question's id as its key. */
export function Question(props: {
  run: Run;
  question: IQuestion;
}): React.JSX.Element {
  const { question } = props;
  const [sent, setSent] = useState(false);
  const [text, setText] = useState('');
  const [edited, setEdited] = useState<string | null>(null);
  const send = (choice: string, words = '') => {
    setSent(true);
    props.run.answer(question, { choice, text: words });
  };
  const offer = (label: string, choice: string, words = '', main = false) => (
    <Action
      key={label}
      label={label}
      look={main ? 'main' : undefined}
      onClick={() => send(choice, words)}
    />
  );
  const reply = (hint: string, label: string, choice: string) => (
    <form
      className="jp-agent-row"
      onSubmit={event => {
        event.preventDefault();
        send(choice, text);
      }}
    >
      <input
        className="jp-agent-field"
        aria-label={hint}
        placeholder={hint}
        value={text}
        onChange={event => setText(event.target.value)}
      />
      <Action label={label} />
    </form>
  );
  const reason = trans.__('Reason (optional)');
  const edit = (
    <Action key="edit" label={trans.__('Edit')} onClick={() => setEdited(question.code)} />
  );
  const isPlan = question.kind === 'plan';
  const choices = {
    approval: [
      offer(trans.__('Allow once'), 'once', '', true),
      offer(trans.__('Allow for this kernel'), 'kernel'),
      edit
    ],
    plan: [offer(trans.__('Approve'), 'accept', '', true), edit],
    diff: [offer(trans.__('Accept'), 'accept', '', true)],
    confirm: [offer(trans.__('Yes'), 'yes', '', true), offer(trans.__('No'), 'no')],
    open: question.options.map(option => offer(option, 'reply', option))
  }[question.kind];
  const lastWord = {
    approval: reply(reason, trans.__('Refuse'), 'refuse'),
    diff: reply(reason, trans.__('Reject'), 'reject'),
    plan: reply(trans.__('What to change (optional)'), trans.__('Reject'), 'reject'),
    confirm: null,
    open: reply(trans.__('Your answer'), trans.__('Reply'), 'reply')
  }[question.kind];

  return (
    // Without the attribute, the notebook would take typed letters for its shortcuts.
    <fieldset className="jp-agent-question" disabled={sent} data-lm-suppress-shortcuts>
      <p role="alert">{question.text}</p>
      {edited === null ? (
        <>
          {question.code && <Code question={question} />}
          <div className="jp-agent-row">{choices}</div>
          {lastWord}
        </>
      ) : (
        <>
          <textarea
            className="jp-agent-field jp-agent-code"
            aria-label={isPlan ? trans.__('The plan') : trans.__('The code to run instead')}
            rows={Math.min(edited.split('\n').length + 1, 16)}
            spellCheck={false}
            autoFocus
            value={edited}
            onChange={event => setEdited(event.target.value)}
          />
          <div className="jp-agent-row">
            {offer(trans.__('Run my version'), 'edit', edited, true)}
            <Action label={trans.__('Cancel')} onClick={() => setEdited(null)} />
          </div>
        </>
      )}
    </fieldset>
  );
}

function Code({ question }: { question: IQuestion }): React.JSX.Element {
  const looks: Record<string, string> = { '+': 'jp-mod-added', '-': 'jp-mod-removed' };
  return (
    <pre className="jp-agent-code" tabIndex={0}>
      {question.kind === 'diff'
        ? question.code.split('\n').map((line, index) => (
            <div key={index} className={looks[line.charAt(0)]}>
              {line || ' '}
            </div>
          ))
        : question.code}
    </pre>
  );
}
