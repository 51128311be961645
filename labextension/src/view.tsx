import type { IRenderMime, IRenderMimeRegistry } from '@jupyterlab/rendermime';
import { ReactWidget } from '@jupyterlab/ui-components';
import { Panel } from '@lumino/widgets';
import React from 'react';

import { showWidget } from './ipywidget';
import { VIEW_MIME } from './protocol';
import { Question, Stop } from './question';
import type { Run } from './run';
import { trans } from './words';

class Controls extends ReactWidget {
  run?: Run;

  /** A new question is brought into sight whole, if the user is watching the run. */
  private async reveal(): Promise<void> {
    await new Promise(requestAnimationFrame);
    const card = this.node.querySelector('.jp-agent-question');
    const view = this.node.parentElement?.getBoundingClientRect();
    const isInSight = view && view.bottom > 0 && view.top < window.innerHeight;
    const isTyping = document.activeElement?.closest('.jp-Notebook .cm-editor');
    if (isInSight && !isTyping) {
      card?.scrollIntoView({ block: 'nearest' });
    }
  }

  private readonly onShown = (): void => void this.reveal();

  protected render(): React.JSX.Element | null {
    const { run } = this;
    if (!run || run.closed) {
      return null;
    }
    return (
      <>
        <Stop run={run} />
        {run.question && (
          <Question key={run.question.id} run={run} question={run.question} onShown={this.onShown} />
        )}
      </>
    );
  }
}

/**
 * The run view under a prompt: the kernel's widget, and buttons that work while it is busy.
 *
 * A page that came later has no widget, and shows the HTML that the log carries. With no
 * run at all, as in a notebook saved in mid-run, it is one line of text.
 */
export class RunView extends Panel implements IRenderMime.IRenderer {
  constructor(
    private readonly rendermime: IRenderMimeRegistry,
    private readonly runs: Map<string, Run>
  ) {
    super();
    this.addClass('jp-agent-run');
    this.body.addClass('jp-agent-run-body');
    this.controls.addClass('jp-agent-run-controls');
    // Or the notebook would take typed letters for its shortcuts.
    this.controls.node.dataset.lmSuppressShortcuts = 'true';
    this.addWidget(this.body);
    this.addWidget(this.controls);
  }

  async renderModel(model: IRenderMime.IMimeModel): Promise<void> {
    const data = model.data[VIEW_MIME] as { log: string; model_id: string };
    this.follow(this.runs.get(data.log), data.model_id);
    return Promise.resolve();
  }

  follow(run?: Run, modelId = ''): void {
    this.run = run;
    run?.changed.connect(this.refresh, this);
    if (run?.sentHere && !run.closed && !this.widget) {
      this.widget = showWidget(this.rendermime, this.body, modelId);
    }
    this.refresh();
  }

  private readonly refresh = (): void => {
    const { run } = this;
    this.controls.run = run;
    this.controls.update();
    if (!run || run.closed) {
      this.widget?.dispose();
      this.body.node.textContent = trans.__('This run did not end. Run the cell to ask again.');
      return;
    }
    if (!this.widget && this.html !== run.html) {
      this.html = run.html;
      this.showHtml(run.html);
    }
  };

  /** The HTML is the kernel's own, as trusted as any output of running code. */
  private showHtml(html: string): void {
    const folds = () => Array.from(this.body.node.querySelectorAll('details'));
    const open = folds().map(fold => fold.open);
    this.body.node.innerHTML = html;
    folds().forEach((fold, index) => (fold.open = open[index] ?? false));
  }

  private readonly body = new Panel();
  private readonly controls = new Controls();
  private run?: Run;
  private widget?: IRenderMime.IRenderer;
  private html?: string;
}
