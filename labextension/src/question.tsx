import type { CodeEditor } from '@jupyterlab/codeeditor';
import { Button, stopIcon } from '@jupyterlab/ui-components';
import React, { useEffect, useMemo, useState } from 'react';

import { diffColours } from './diff';
import { Editor, textModel } from './editor';
import type { IAnswer, IQuestion } from './protocol';
import type { Run } from './run';
import { trans } from './words';

const LONG_TEXT_CHARACTERS = 100;

export function Action(props: {
  label: string;
  onClick?: (event: React.MouseEvent<HTMLButtonElement>) => unknown;
  look?: 'main' | 'warn' | 'quiet';
  title?: string;
  disabled?: boolean;
  /** Unlike `disabled`, this leaves the keyboard's focus on the button. */
  busy?: boolean;
  icon?: React.ReactNode;
}): React.JSX.Element {
  return (
    <Button
      className={`jp-agent-action jp-mod-${props.look ?? 'plain'}`}
      type={props.onClick ? 'button' : 'submit'}
      title={props.title}
      disabled={props.disabled}
      aria-disabled={props.busy}
      onClick={props.busy ? event => event.preventDefault() : props.onClick}
    >
      {props.icon}
      {props.label}
    </Button>
  );
}

export function Stop({ run }: { run: Run }): React.JSX.Element {
  const icon = <stopIcon.react tag="span" width="16px" aria-hidden />;
  return <Action label={trans.__('Stop')} icon={icon} onClick={() => run.stop()} />;
}

export function isYes(text: string): boolean {
  return /^(y|yes|ok|okay)[.!]?$/i.test(text);
}

/** What words in the prompt box mean as an answer. Only a plain yes lets anything run. */
export function typedAnswer(question: IQuestion, text: string): IAnswer {
  const { kind } = question;
  if (kind === 'open') {
    return { choice: 'reply', text };
  }
  const [agree, decline] = (
    {
      approval: ['once', 'refuse'],
      plan: ['accept', 'reject'],
      diff: ['accept', 'reject'],
      confirm: ['yes', 'no']
    } as const
  )[kind];
  if (isYes(text)) {
    // A yes is for the code that the card shows, which may be the user's own version.
    const version = versions.get(question)?.sharedModel.getSource();
    return version === undefined ? { choice: agree, text: '' } : { choice: 'edit', text: version };
  }
  return { choice: decline, text: /^(n|no)[.!]?$/i.test(text) ? '' : text };
}

/** The user's version of a question's code. It outlives the card, which a switch of tab removes. */
const versions = new WeakMap<IQuestion, CodeEditor.IModel>();
/** Likewise, the text in the card's field. */
const replies = new WeakMap<IQuestion, string>();

/** A question from the kernel. Give it the question's id as its key. */
export function Question(props: {
  run: Run;
  question: IQuestion;
  onShown?: () => void;
  /** Called as the card goes, so that the focus can go somewhere. */
  onAnswered?: () => void;
}): React.JSX.Element {
  const { question } = props;
  const isPlan = question.kind === 'plan';
  const [sent, setSent] = useState(false);
  const [version, setVersion] = useState(versions.get(question));
  const original = useMemo(() => textModel(question.code, !isPlan), [question.code, isPlan]);
  useEffect(() => props.onShown?.(), []);
  const send = (choice: string, text = '') => {
    setSent(true);
    props.onAnswered?.();
    void props.run.answer(question, { choice, text });
  };
  const startEditing = () => {
    versions.set(question, textModel(question.code, !isPlan));
    setVersion(versions.get(question));
  };
  const cancelEditing = () => {
    versions.delete(question);
    setVersion(undefined);
  };
  const offer = (label: string, choice: string, look?: 'main', text = '') => (
    <Action
      key={label}
      label={label}
      look={look}
      // The second click of a double click may land on the next card, which nobody has read.
      onClick={event => event.detail < 2 && send(choice, text)}
    />
  );
  const reply = (hint: string, label: string, choice: string) => (
    <form
      className="jp-agent-row"
      onSubmit={event => {
        event.preventDefault();
        send(choice, event.currentTarget.querySelector('input')?.value);
      }}
    >
      <input
        className="jp-agent-field"
        aria-label={hint}
        placeholder={hint}
        defaultValue={replies.get(question)}
        onChange={event => replies.set(question, event.target.value)}
      />
      <Action label={label} />
    </form>
  );
  const reason = trans.__('Reason (optional)');
  const edit = <Action key="edit" label={trans.__('Edit')} onClick={startEditing} />;
  const choices = {
    approval: [
      offer(trans.__('Allow once'), 'once', 'main'),
      offer(trans.__('Allow for this kernel'), 'kernel'),
      edit
    ],
    plan: [offer(trans.__('Approve'), 'accept', 'main'), edit],
    diff: [offer(trans.__('Accept'), 'accept', 'main')],
    confirm: [offer(trans.__('Yes'), 'yes', 'main'), offer(trans.__('No'), 'no')],
    open: question.options.map(option => offer(option, 'reply', undefined, option))
  }[question.kind];
  const replyForm = {
    approval: reply(reason, trans.__('Refuse'), 'refuse'),
    diff: reply(reason, trans.__('Reject'), 'reject'),
    plan: reply(trans.__('What to change (optional)'), trans.__('Reject'), 'reject'),
    confirm: null,
    open: reply(trans.__('Your answer'), trans.__('Reply'), 'reply')
  }[question.kind];

  return (
    <fieldset className="jp-agent-question" data-kind={question.kind} disabled={sent}>
      {/* A long text scrolls, and the keyboard must be able to do that. */}
      <p role="alert" tabIndex={question.text.length > LONG_TEXT_CHARACTERS ? 0 : undefined}>
        {question.text}
      </p>
      {version ? (
        <>
          <Editor
            model={version}
            label={isPlan ? trans.__('The plan') : trans.__('The code to run instead')}
            onReady={view => view.focus()}
          />
          <div className="jp-agent-row">
            <Action
              label={trans.__('Run my version')}
              look="main"
              onClick={() => send('edit', version.sharedModel.getSource())}
            />
            <Action label={trans.__('Cancel')} onClick={cancelEditing} />
          </div>
        </>
      ) : (
        <>
          {question.code && (
            <Editor
              model={original}
              label={trans.__('What the agent proposes')}
              readOnly
              extensions={question.kind === 'diff' ? [diffColours()] : []}
            />
          )}
          <div className="jp-agent-row">{choices}</div>
          {replyForm}
        </>
      )}
    </fieldset>
  );
}
