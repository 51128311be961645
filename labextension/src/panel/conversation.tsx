/** The turns of one notebook, which stay scrolled to the end unless the user has scrolled up. */
import React, { useEffect, useRef, useState } from 'react';

import { Action } from '../question';
import { trans } from '../words';
import type { KernelWatch } from './kernel';
import { Turn } from './turn';
import type { ITurn } from './turns';

const TURNS_AT_A_TIME = 6;

export function Conversation(props: {
  watch: KernelWatch;
  turns: ITurn[];
  /** How many requests wait for the kernel. */
  waiting: number;
  children: React.ReactNode;
}): React.JSX.Element {
  const { turns, watch } = props;
  const [count, setCount] = useState(TURNS_AT_A_TIME);
  const frame = useRef<HTMLDivElement>(null);
  const follows = useRef(true);
  const lastTop = useRef(0);
  const run = watch.link.liveRun;
  const livePrompt = run?.status?.prompt;

  useEffect(() => {
    const { current } = frame;
    // Markdown is rendered later than React's own nodes, so sizes are watched instead.
    const observer = new ResizeObserver(() => {
      if (current && follows.current && !current.querySelector('.jp-agent-empty')) {
        const live = current.querySelector('.jp-agent-activity');
        if (live) {
          live.scrollIntoView({ block: 'nearest' });
        } else {
          current.scrollTop = current.scrollHeight;
        }
        lastTop.current = current.scrollTop;
      }
    });
    [current, current?.firstElementChild].forEach(node => node && observer.observe(node));
    return () => observer.disconnect();
  }, []);
  useEffect(() => {
    follows.current ||= !!livePrompt || props.waiting > 0;
  }, [livePrompt, props.waiting]);

  const onScroll = ({ currentTarget: node }: React.UIEvent) => {
    const isAtEnd = node.scrollHeight - node.scrollTop - node.clientHeight < 30;
    follows.current = isAtEnd || (follows.current && node.scrollTop >= lastTop.current);
    lastTop.current = node.scrollTop;
  };
  const shown = turns.filter(
    (turn, index) => index >= turns.length - count || turn.prompt.id === livePrompt
  );
  return (
    <div
      ref={frame}
      className="jp-agent-scroller"
      role="region"
      aria-label={trans.__('Conversation')}
      tabIndex={0}
      onScroll={onScroll}
    >
      <div>
        {shown.length < turns.length && (
          <Action
            label={trans.__('Show earlier requests (%1)', turns.length - shown.length)}
            onClick={() => setCount(count + TURNS_AT_A_TIME)}
          />
        )}
        {shown.map(turn => (
          <Turn
            key={turn.prompt.id}
            panel={watch.panel}
            turn={turn}
            run={turn.prompt.id === livePrompt ? run : undefined}
          />
        ))}
        {props.children}
      </div>
    </div>
  );
}
