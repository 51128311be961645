/** A call through `jupyter agent mcp` has no prompt cell, so its run view floats in a corner. */
import type { NotebookPanel } from '@jupyterlab/notebook';
import { Widget } from '@lumino/widgets';

import type { Link } from './link';
import type { Run } from './run';
import { RunView } from './view';
import { trans } from './words';

export function showClientCalls(panel: NotebookPanel, link: Link): void {
  let shown: Run | undefined;
  let view: RunView | undefined;
  link.changed.connect(() => {
    const run = link.liveRun?.status?.prompt === '' ? link.liveRun : undefined;
    if (run === shown) {
      return;
    }
    shown = run;
    view?.dispose();
    if (run && panel.isAttached) {
      view = new RunView(panel.content.rendermime, link.runs);
      view.addClass('jp-agent-client-call');
      view.node.setAttribute('role', 'region');
      view.node.setAttribute('aria-label', trans.__("The outside agent's step"));
      Widget.attach(view, panel.node);
      view.follow(run);
    }
  }, panel);
  panel.disposed.connect(() => view?.dispose());
}
