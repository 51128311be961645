/** The prompt box: history on the arrow keys, and completion after `@`. */
import { Compartment, Prec, type Transaction } from '@codemirror/state';
import { EditorView } from '@codemirror/view';
import type { INotebookModel } from '@jupyterlab/notebook';
import React, { useEffect, useRef, useState } from 'react';

import { Editor } from '../editor';
import { cellChips } from '../mentions';
import { trans } from '../words';
import type { Outbox } from './outbox';

const MAX_MENTIONS = 8;
const changing = new Compartment();

export interface IMention {
  text: string;
  label: string;
  kind: string;
}

export function Composer(props: {
  box: React.MutableRefObject<EditorView | null>;
  notebook: INotebookModel;
  outbox: Outbox;
  placeholder: string;
  history: string[];
  mentions: () => IMention[];
  onSend: () => void;
}): React.JSX.Element {
  const { box } = props;
  // Also kept in a ref, because keys can come faster than React draws.
  const list = useRef({ found: [] as IMention[], active: 0 });
  const [{ found, active }, setShown] = useState(list.current);
  const latest = useRef(props);
  latest.current = props;

  const show = (found: IMention[], active = 0) => {
    if (found.length || list.current.found.length) {
      list.current = { found, active };
      setShown(list.current);
    }
  };

  const complete = (view: EditorView, mention: IMention) => {
    const to = view.state.selection.main.head;
    replace(view, to - typedMention(view).length, to, `${mention.text} `);
  };

  const handle = (event: KeyboardEvent, view: EditorView): boolean => {
    const { key } = event;
    const { found, active } = list.current;
    const step = { ArrowUp: 1, ArrowDown: -1 }[key];
    const mention = found[active];
    if (event.isComposing || event.shiftKey || event.altKey) {
      return false;
    }
    if (mention && step) {
      show(found, (active - step + found.length) % found.length);
    } else if (mention && (key === 'Enter' || key === 'Tab')) {
      complete(view, mention);
    } else if (mention && key === 'Escape') {
      show([]);
    } else if (key === 'Enter') {
      latest.current.onSend();
    } else if (step && isOnOuterRow(view, step)) {
      const text = latest.current.outbox.browse(latest.current.history, step);
      if (text === undefined) {
        return false;
      }
      replace(view, 0, view.state.doc.length, text);
    } else {
      return false;
    }
    return true;
  };

  useEffect(() => {
    const attributes = {
      'aria-autocomplete': 'list',
      'aria-controls': 'jp-agent-mentions',
      'aria-placeholder': props.placeholder,
      spellcheck: 'true',
      ...(found.length && { 'aria-activedescendant': `jp-agent-mention-${active}` })
    };
    const effects = changing.reconfigure(EditorView.contentAttributes.of(attributes));
    box.current?.dispatch({ effects });
  }, [box, props.placeholder, found.length, active]);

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
              complete(box.current!, mention);
            }}
          >
            <code>{mention.label}</code> <span>{mention.kind}</span>
          </li>
        ))}
      </ul>
      <Editor
        model={props.outbox.draft}
        label={trans.__('Request')}
        onReady={view => (box.current = view)}
        extensions={[
          changing.of([]),
          cellChips(props.notebook),
          Prec.highest(EditorView.domEventHandlers({ keydown: handle, blur: () => show([]) })),
          EditorView.updateListener.of(({ view, docChanged, selectionSet, transactions }) => {
            if (docChanged || selectionSet) {
              const typed = transactions.some(isTyping) ? typedMention(view) : '';
              show(typed ? matching(latest.current.mentions(), typed.slice(1)) : []);
            }
          })
        ]}
      />
    </div>
  );
}

/** Leaves the caret after the new text. */
export function replace(view: EditorView, from: number, to: number, text: string): void {
  const insert = view.state.toText(text);
  const selection = { anchor: from + insert.length };
  view.dispatch({ changes: { from, to, insert }, selection, scrollIntoView: true });
}

function isTyping(change: Transaction): boolean {
  return change.isUserEvent('input') || change.isUserEvent('delete');
}

function typedMention({ state }: EditorView): string {
  const { head } = state.selection.main;
  return /(?:^|\s)(@\S*)$/.exec(state.sliceDoc(state.doc.lineAt(head).from, head))?.[1] ?? '';
}

/** By rows on the screen, so that the arrows still move the caret in a line that is wrapped. */
function isOnOuterRow(view: EditorView, step: number): boolean {
  const { selection, doc } = view.state;
  const caret = view.coordsAtPos(selection.main.head, selection.main.assoc || 1);
  const edge = view.coordsAtPos(step > 0 ? 0 : doc.length);
  return !!caret && !!edge && Math.abs(caret.top - edge.top) < view.defaultLineHeight / 2;
}

function matching(mentions: IMention[], typed: string): IMention[] {
  const wanted = typed.toLowerCase();
  const starts = (m: IMention) => m.text.toLowerCase().startsWith(`@${wanted}`);
  const holds = (m: IMention) => m.label.toLowerCase().includes(wanted);
  return [
    ...mentions.filter(starts),
    ...mentions.filter(mention => !starts(mention) && holds(mention))
  ].slice(0, MAX_MENTIONS);
}
