import type { INotebookModel } from '@jupyterlab/notebook';
import { Signal } from '@lumino/signaling';

import { applyEdit } from './edits';
import type { IBatch, IQuestion, Request } from './protocol';

/** Follows one of the kernel's edit logs, and applies each edit once and in order. */
export class Run {
  readonly changed = new Signal<this, void>(this);
  html = '';
  question: IQuestion | null = null;
  closed = false;
  /** The prompt's own execution count, by cell id. */
  readonly counts = new Map<string, number | null>();

  /** @param sentHere - Whether this page sent the request, and so gets its outputs and widgets. */
  constructor(
    readonly id: string,
    readonly sentHere: boolean,
    private readonly notebook: INotebookModel,
    private readonly request: (request: Request) => Promise<unknown>
  ) {}

  receive(batch: IBatch): void {
    if (this.closed) {
      return;
    }
    if (batch.first > this.applied) {
      this.catchUp();
      return;
    }
    for (const edit of batch.edits.slice(this.applied - batch.first)) {
      this.applied++;
      if (edit.op === 'update' && edit.execution_count !== undefined) {
        this.counts.set(edit.id, edit.execution_count);
      }
      if (!(edit.relayed && this.sentHere)) {
        applyEdit(this.notebook, edit);
      }
    }
    this.html = batch.html;
    this.question = batch.question;
    this.closed = batch.closed;
    if (batch.closed) {
      void this.request({ action: 'delivered', log: this.id });
    }
    this.changed.emit();
  }

  /** Fetch what the server dropped, or what was sent before this page was there. */
  catchUp(): void {
    if (this.closed || this.catchingUp) {
      return;
    }
    this.catchingUp = true;
    const asked = this.request({
      action: 'replay',
      log: this.id,
      first: this.applied
    });
    void asked.then(reply => {
      this.catchingUp = false;
      if ((reply as IBatch | null)?.edits) {
        this.receive(reply as IBatch);
      }
    });
  }

  stop(): void {
    void this.request({ action: 'stop', log: this.id });
  }

  answer(question: IQuestion, value: boolean): void {
    void this.request({ action: 'answer', question: question.id, value });
  }

  /** The kernel is gone, and the rest of the log with it. */
  abandon(): void {
    this.closed = true;
    this.changed.emit();
  }

  private applied = 0;
  private catchingUp = false;
}
