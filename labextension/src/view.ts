import type { IRenderMime, IRenderMimeRegistry } from '@jupyterlab/rendermime';
import { Panel, Widget } from '@lumino/widgets';

import { button } from './elements';
import { showWidget } from './ipywidget';
import { type IQuestion, VIEW_MIME } from './protocol';
import type { Run } from './run';

const ENDED = 'This run did not end. Run the cell to ask again.';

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
    this.addWidget(this.body);
    this.addWidget(this.controls);
  }

  async renderModel(model: IRenderMime.IMimeModel): Promise<void> {
    const data = model.data[VIEW_MIME] as { log: string; model_id: string };
    this.run = this.runs.get(data.log);
    this.run?.changed.connect(this.refresh, this);
    const live = this.run?.sentHere && !this.run.closed;
    if (live && !this.widget) {
      this.widget = showWidget(this.rendermime, this.body, data.model_id);
    }
    this.refresh();
    return Promise.resolve();
  }

  private readonly refresh = (): void => {
    const { run } = this;
    if (!run || run.closed) {
      this.widget?.dispose();
      this.body.node.textContent = ENDED;
      this.controls.node.replaceChildren();
      return;
    }
    if (!this.widget && this.html !== run.html) {
      this.html = run.html;
      this.showHtml(run.html);
    }
    const question = run.question?.id ?? null;
    if (question !== this.question) {
      this.question = question;
      this.showControls(run, run.question);
    }
  };

  /** The HTML is the kernel's own, as trusted as any output of running code. */
  private showHtml(html: string): void {
    const folds = () => Array.from(this.body.node.querySelectorAll('details'));
    const open = folds().map(fold => fold.open);
    this.body.node.innerHTML = html;
    folds().forEach((fold, index) => (fold.open = open[index] ?? false));
  }

  private showControls(run: Run, question: IQuestion | null): void {
    if (!question) {
      this.controls.node.replaceChildren(oneShot('Stop', () => run.stop()));
      return;
    }
    const text = document.createElement('span');
    text.setAttribute('role', 'alert');
    text.textContent = question.text;
    this.controls.node.replaceChildren(
      text,
      oneShot('Go on', () => run.answer(question, true)),
      oneShot('Stop', () => run.answer(question, false))
    );
  }

  private readonly body = new Panel();
  private readonly controls = new Widget();
  private run?: Run;
  private widget?: IRenderMime.IRenderer;
  private html?: string;
  private question?: string | null;
}

function oneShot(label: string, onClick: () => void): HTMLButtonElement {
  const element = button(label, () => {
    element.disabled = true;
    onClick();
  });
  return element;
}
