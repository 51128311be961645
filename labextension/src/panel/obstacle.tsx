/** Why the kernel can't be asked, and how to fix that. */
import React from 'react';

import { Action } from '../question';
import { trans } from '../words';
import type { KernelWatch } from './kernel';

export function Obstacle(props: {
  watch: KernelWatch;
  requirement?: string;
  execute: (command: string) => void;
}): React.JSX.Element | null {
  const { watch, execute, requirement = 'PATH_OR_GIT_URL' } = props;
  const choose = (
    <Action
      label={trans.__('Choose a kernel')}
      onClick={() => execute('notebook:change-kernel')}
    />
  );
  const note = (text: string, remedy?: React.ReactNode) => (
    <div className="jp-agent-note jp-mod-warn" role="status">
      <p>{text}</p>
      {remedy}
    </div>
  );
  switch (watch.condition) {
    case 'none':
      return note(trans.__('This notebook has no kernel.'), choose);
    case 'foreign':
      return note(trans.__('The agent needs a Python kernel.'), choose);
    case 'dead':
      return note(trans.__('The kernel has died. The conversation is safe in the notebook.'), choose);
    case 'missing':
      return note(
        trans.__("This kernel can't load the agent (%1). Run this in a cell:", watch.failure),
        <>
          <pre className="jp-agent-code">{`%pip install "${requirement}"`}</pre>
          <Action label={trans.__('Try again')} onClick={() => watch.look()} />
        </>
      );
    default:
      return null;
  }
}
