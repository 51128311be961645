import { isCodeCellModel } from '@jupyterlab/cells';
import type { DocumentRegistry } from '@jupyterlab/docregistry';
import type { INotebookModel } from '@jupyterlab/notebook';
import { type Kernel, KernelMessage } from '@jupyterlab/services';
import { Signal } from '@lumino/signaling';

import { askKernel } from './control';
import { outline } from './outline';
import {
  type IBatch,
  IOPUB_TYPE,
  type IRead,
  type IState,
  type Request
} from './protocol';
import { Run } from './run';
import { callServer } from './server';

export type NotebookContext = DocumentRegistry.IContext<INotebookModel>;

/** One for each document, however many views of it are open. */
export const links = new WeakMap<NotebookContext, Link>();

// Well within the time that the kernel waits for the cells.
const HAND_OVER_MS = 4000;
const PIECE_CHARACTERS = 1_000_000;

/** Joins one notebook to the agent in its kernel. See `jupyter_agent/hosts/kernel/channel.py`. */
export class Link {
  readonly runs = new Map<string, Run>();
  readonly runAdded = new Signal<this, Run>(this);
  /** A run, or what the kernel said of itself. */
  readonly changed = new Signal<this, void>(this);
  /** Null until the kernel is known to have the magics. */
  state: IState | null = null;

  /** @param save - Called when a run that this page asked for begins, and when any ends. */
  constructor(
    private readonly context: NotebookContext,
    private readonly save: () => Promise<void>
  ) {
    const session = context.sessionContext;
    session.iopubMessage.connect((_, message) => {
      if ((message.header.msg_type as string) === IOPUB_TYPE) {
        // Cells written before the file has loaded would be overwritten by it.
        void context.ready.then(() => this.receive(message));
      } else if (endsExecution(message)) {
        // The server drops messages in a burst, but never this one.
        void context.ready.then(() => this.runs.forEach(run => run.catchUp()));
      }
    });
    session.statusChanged.connect((_, status) => this.onStatus(status));
    session.kernelChanged.connect(() => this.onStatus('dead'));
  }

  /** Names the notebook to the kernel, which others may share. It outlives a reload. */
  get notebookId(): string | undefined {
    return this.context.sessionContext.session?.id;
  }

  get kernel(): Kernel.IKernelConnection | null | undefined {
    return this.context.sessionContext.session?.kernel;
  }

  get liveRun(): Run | undefined {
    return [...this.runs.values()].find(run => !run.closed && run.status);
  }

  request(content: Request): Promise<unknown> {
    return askKernel(this.kernel, content);
  }

  /** The server gives the kernel the stored model and keys, which never pass through here. */
  async handOverSettings(): Promise<void> {
    const late = new Promise(resolve => setTimeout(resolve, HAND_OVER_MS));
    const route = `kernels/${this.kernel?.id}/settings`;
    await Promise.race([late, callServer('POST', route, {}).catch(() => null)]);
  }

  private receive(message: KernelMessage.IMessage): void {
    const content = message.content as unknown as IBatch | IRead | IState;
    if (content.kind === 'state') {
      this.state = content;
      this.changed.emit();
      return;
    }
    if (content.notebook !== this.notebookId) {
      return;
    }
    const parent = message.parent_header as { session?: string };
    const sentHere = parent.session === this.kernel?.clientId;
    if (content.kind === 'edits') {
      this.follow(content.log, sentHere).receive(content);
    } else if (sentHere || content.is_for_any) {
      void this.answerRead(content);
    } else if (content.piece === undefined) {
      // The page that asked may be gone. If it isn't, its cells are the ones that count.
      setTimeout(() => void this.answerRead(content), 1500);
    }
  }

  private async answerRead({ question, settings, piece }: IRead): Promise<void> {
    if (settings) {
      await this.handOverSettings();
    }
    if (!this.context.isDisposed) {
      const value =
        piece === undefined ? Array.from(this.context.model.cells, outline) : this.piece(piece);
      await this.request({ action: 'answer', question, value });
    }
  }

  /** The whole notebook's JSON, a piece at a time. */
  private piece(number: number): object {
    if (number === 0) {
      // Escaped, so that no cut falls inside a surrogate pair.
      this.whole = JSON.stringify(this.context.model.toJSON()).replace(
        /[\ud800-\udfff]/g,
        half => `\\u${half.charCodeAt(0).toString(16)}`
      );
    }
    const text = this.whole.slice(0, PIECE_CHARACTERS);
    this.whole = this.whole.slice(PIECE_CHARACTERS);
    return { text, last: !this.whole };
  }

  private whole = '';

  private follow(log: string, sentHere: boolean): Run {
    let run = this.runs.get(log);
    if (!run) {
      run = new Run(log, sentHere, this.context.model, r => this.request(r), this.save);
      run.changed.connect(() => this.changed.emit());
      this.runs.set(log, run);
      this.runAdded.emit(run);
      if (sentHere) {
        void this.save();
      }
    }
    return run;
  }

  private onStatus(status: Kernel.Status): void {
    const open = [...this.runs.values()].filter(run => !run.closed);
    if (endsKernel(status)) {
      this.state = null;
      open.forEach(run => run.abandon());
      if (open.length && !this.context.isDisposed) {
        this.clearRunningMarks();
      }
      this.changed.emit();
    }
  }

  private clearRunningMarks(): void {
    for (const cell of this.context.model.cells) {
      if (isCodeCellModel(cell) && cell.executionState === 'running') {
        cell.executionState = 'idle';
      }
    }
  }
}

/** Whether the kernel's process is gone, with all its state. */
export function endsKernel(status: Kernel.Status): boolean {
  return ['restarting', 'autorestarting', 'dead'].includes(status);
}

function endsExecution(message: KernelMessage.IMessage): boolean {
  return (
    KernelMessage.isStatusMsg(message) &&
    message.content.execution_state === 'idle' &&
    (message.parent_header as { msg_type?: string }).msg_type ===
      'execute_request'
  );
}
