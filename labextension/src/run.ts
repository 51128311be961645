import type { INotebookModel } from '@jupyterlab/notebook';
import { UUID } from '@lumino/coreutils';
import { Signal } from '@lumino/signaling';

import { applyEdit } from './edits';
import type {
  Edit,
  IAnswer,
  IBatch,
  IQuestion,
  IStatus,
  IText,
  Request
} from './protocol';

const PAGE = UUID.uuid4();
const CLAIM_AGAIN_MS = 1000;

/** Follows one of the kernel's edit logs, and applies each edit once and in order. */
export class Run {
  readonly changed = new Signal<this, void>(this);
  html = '';
  /** Null for a command that only edits cells. */
  status: IStatus | null = null;
  /** The same object for as long as it is open. */
  question: IQuestion | null = null;
  /** The reply that the model is writing. */
  text = '';
  reasoning = '';
  closed = false;
  /** The prompt's own execution count, by cell id. */
  readonly counts = new Map<string, number | null>();

  /**
   * @param sentHere - Whether this page sent the request, and so gets its outputs and widgets.
   * @param save - Resolves once the notebook's file has the edits, or is not going to be saved.
   */
  constructor(
    readonly id: string,
    readonly sentHere: boolean,
    private readonly notebook: INotebookModel,
    private readonly request: (request: Request) => Promise<unknown>,
    private readonly save: () => Promise<void>
  ) {
    this.writes = sentHere || !notebook.collaborative;
  }

  receive(batch: IBatch): void {
    if (this.closed) {
      return;
    }
    if (batch.first > this.received) {
      this.catchUp();
      return;
    }
    for (const entry of batch.edits.slice(this.received - batch.first)) {
      this.received++;
      if (entry.op === 'text') {
        this.addText(entry);
      } else {
        this.unwritten.push(entry);
      }
    }
    this.ifKernelDies = batch.if_kernel_dies ?? [];
    this.html = batch.html;
    this.status = batch.status;
    if (batch.question?.id !== this.question?.id) {
      this.question = batch.question;
    }
    this.closed = batch.closed;
    if (this.writes) {
      this.write();
    }
    if (this.notebook.collaborative) {
      void this.claim();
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
      first: this.received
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

  /** Resolves to false if the run or its kernel had gone. */
  async answer(question: IQuestion, value: IAnswer): Promise<boolean> {
    const isOpen = !this.closed && question === this.question;
    return isOpen && !!(await this.request({ action: 'answer', question: question.id, value }));
  }

  /** Resolves to false if the run ended first. */
  async steer(text: string): Promise<boolean> {
    const reply = await this.request({ action: 'steer', log: this.id, text });
    return (reply as { taken?: boolean } | null)?.taken === true;
  }

  /** The kernel is gone, and the rest of the log with it. */
  abandon(): void {
    if (this.writes && !this.notebook.isDisposed) {
      this.ifKernelDies.forEach(edit => applyEdit(this.notebook, edit));
      void this.save();
    }
    this.closed = true;
    this.question = null;
    this.changed.emit();
  }

  private addText({ kind, text }: IText): void {
    if (kind === 'start') {
      this.text = this.reasoning = '';
    } else {
      this[kind] += text;
    }
  }

  private write(): void {
    for (const edit of this.unwritten.splice(0)) {
      if (edit.op === 'update' && edit.execution_count !== undefined) {
        this.counts.set(edit.id, edit.execution_count);
      }
      if (!(edit.relayed && this.sentHere)) {
        applyEdit(this.notebook, edit);
      }
    }
    if (this.closed) {
      // Until the file has the run, a page that is reloaded must get it from the kernel.
      void this.save().then(() => this.request({ action: 'delivered', log: this.id }));
    }
  }

  /**
   * Pages that collaborate share one document, so only one may write to it: the one that asked,
   * or another once the kernel no longer hears from that one.
   */
  private async claim(): Promise<void> {
    if (this.claiming) {
      return;
    }
    this.claiming = true;
    const reply = (await this.request({
      action: 'claim',
      log: this.id,
      page: PAGE,
      asked: this.sentHere || !this.status?.prompt
    })) as { yours?: boolean; pending?: boolean } | null;
    this.claiming = false;
    this.writes = reply?.yours === true;
    if (this.writes) {
      this.write();
    } else if (this.closed && reply?.pending && !this.notebook.isDisposed) {
      setTimeout(() => void this.claim(), CLAIM_AGAIN_MS);
    }
  }

  private readonly unwritten: Edit[] = [];
  private ifKernelDies: Edit[] = [];
  private writes: boolean;
  private received = 0;
  private catchingUp = false;
  private claiming = false;
}
