/** The prompt box: history on the arrow keys, and completion after `@`. */
import React, { useLayoutEffect, useState } from 'react';

import { trans } from '../words';

const MAX_MENTIONS = 8;

export interface IMention {
  text: string;
  detail: string;
}

export function Composer(props: {
  box: React.RefObject<HTMLTextAreaElement>;
  value: string;
  placeholder: string;
  history: string[];
  mentions: () => IMention[];
  onChange: (value: string) => void;
  onSend: () => void;
}): React.JSX.Element {
  const { box, value, history, onChange } = props;
  const [caret, setCaret] = useState(0);
  const [wantedCaret, setWantedCaret] = useState<number | null>(null);
  const [chosen, setChosen] = useState(0);
  const [dismissed, setDismissed] = useState(false);
  const [back, setBack] = useState({ steps: 0, draft: '' });

  useLayoutEffect(() => {
    if (wantedCaret !== null) {
      box.current?.setSelectionRange(wantedCaret, wantedCaret);
      setCaret(wantedCaret);
      setWantedCaret(null);
    }
  }, [box, wantedCaret]);

  const typed = dismissed ? undefined : /(?:^|\s)(@\S*)$/.exec(value.slice(0, caret))?.[1];
  const found = typed ? matching(props.mentions(), typed.slice(1)) : [];
  const active = Math.min(chosen, found.length - 1);

  const complete = (mention: IMention) => {
    const before = `${value.slice(0, caret - (typed?.length ?? 0))}${mention.text} `;
    onChange(before + value.slice(caret));
    setWantedCaret(before.length);
  };

  const recall = (step: number): boolean => {
    const steps = back.steps + step;
    const edge = step > 0 ? value.slice(0, caret) : value.slice(caret);
    if (edge.includes('\n') || steps < 0 || steps > history.length) {
      return false;
    }
    const draft = back.steps ? back.draft : value;
    setBack({ steps, draft });
    setDismissed(true);
    onChange(steps ? (history.at(-steps) ?? '') : draft);
    return true;
  };

  const handle = ({ key, shiftKey, nativeEvent }: React.KeyboardEvent): boolean => {
    const step = { ArrowUp: 1, ArrowDown: -1 }[key];
    const mention = found[active];
    if (nativeEvent.isComposing || shiftKey) {
      return false;
    }
    if (mention && step) {
      setChosen((active - step + found.length) % found.length);
    } else if (mention && (key === 'Enter' || key === 'Tab')) {
      complete(mention);
    } else if (mention && key === 'Escape') {
      setDismissed(true);
    } else if (key === 'Enter') {
      setBack({ steps: 0, draft: '' });
      props.onSend();
    } else {
      return !!step && recall(step);
    }
    return true;
  };

  return (
    <div className="jp-agent-box">
      <ul
        id="jp-agent-mentions"
        role="listbox"
        aria-label={trans.__('Variables, files and cells')}
        hidden={!found.length}
      >
        {found.map((mention, index) => (
          <li
            key={mention.text}
            id={`jp-agent-mention-${index}`}
            role="option"
            aria-selected={index === active}
            onMouseDown={event => {
              event.preventDefault(); // The box keeps the focus.
              complete(mention);
            }}
          >
            <code>{mention.text}</code> <span>{mention.detail}</span>
          </li>
        ))}
      </ul>
      <textarea
        ref={box}
        className="jp-agent-field"
        aria-label={trans.__('Request')}
        aria-autocomplete="list"
        aria-controls="jp-agent-mentions"
        aria-activedescendant={found.length ? `jp-agent-mention-${active}` : undefined}
        placeholder={props.placeholder}
        rows={3}
        value={value}
        onChange={({ target }) => {
          onChange(target.value);
          setCaret(target.selectionStart);
          setChosen(0);
          setDismissed(false);
          setBack({ steps: 0, draft: '' });
        }}
        onSelect={event => setCaret(event.currentTarget.selectionStart)}
        onBlur={() => setDismissed(true)}
        onKeyDown={event => handle(event) && event.preventDefault()}
      />
    </div>
  );
}

function matching(mentions: IMention[], typed: string): IMention[] {
  const wanted = typed.toLowerCase();
  const starts = (m: IMention) => m.text.toLowerCase().startsWith(`@${wanted}`);
  const holds = (m: IMention) => `${m.text} ${m.detail}`.toLowerCase().includes(wanted);
  return [
    ...mentions.filter(starts),
    ...mentions.filter(mention => !starts(mention) && holds(mention))
  ].slice(0, MAX_MENTIONS);
}
