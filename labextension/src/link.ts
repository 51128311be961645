import { isCodeCellModel } from '@jupyterlab/cells';
import type { DocumentRegistry } from '@jupyterlab/docregistry';
import type { INotebookModel } from '@jupyterlab/notebook';
import { type Kernel, KernelMessage } from '@jupyterlab/services';
import { UUID } from '@lumino/coreutils';

import { markerOf } from './marker';
import { outline } from './outline';
import {
  CONTROL_TYPE,
  type IBatch,
  IOPUB_TYPE,
  type IRead,
  type Request
} from './protocol';
import { Run } from './run';

export type NotebookContext = DocumentRegistry.IContext<INotebookModel>;

/** Joins one notebook to the agent in its kernel. See `jupyter_agent/kernel/channel.py`. */
export class Link {
  readonly runs = new Map<string, Run>();

  /** @param onStart - Called when a run that this page asked for begins. */
  constructor(
    private readonly context: NotebookContext,
    private readonly onStart: () => void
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

  private get kernel(): Kernel.IKernelConnection | null | undefined {
    return this.context.sessionContext.session?.kernel;
  }

  private receive(message: KernelMessage.IMessage): void {
    const content = message.content as unknown as IBatch | IRead;
    if (content.notebook !== this.notebookId) {
      return;
    }
    const parent = message.parent_header as { session?: string };
    const sentHere = parent.session === this.kernel?.clientId;
    if (content.kind === 'edits') {
      this.follow(content.log, sentHere).receive(content);
    } else if (sentHere) {
      this.answerRead(content);
    } else {
      // The page that asked may be gone. If it isn't, its cells are the ones that count.
      setTimeout(() => this.answerRead(content), 1500);
    }
  }

  private answerRead({ question }: IRead): void {
    if (!this.context.isDisposed) {
      const value = Array.from(this.context.model.cells, outline);
      void this.request({ action: 'answer', question, value });
    }
  }

  private follow(log: string, sentHere: boolean): Run {
    let run = this.runs.get(log);
    if (!run) {
      run = new Run(log, sentHere, this.context.model, r => this.request(r));
      this.runs.set(log, run);
      if (sentHere) {
        this.onStart();
      }
    }
    return run;
  }

  private onStatus(status: Kernel.Status): void {
    const open = [...this.runs.values()].filter(run => !run.closed);
    if (['restarting', 'autorestarting', 'dead'].includes(status)) {
      open.forEach(run => run.abandon());
      if (open.length && !this.context.isDisposed) {
        this.clearRunningMarks();
      }
    }
  }

  private clearRunningMarks(): void {
    for (const cell of this.context.model.cells) {
      if (isCodeCellModel(cell) && markerOf(cell).role === 'step') {
        cell.executionState = 'idle';
      }
    }
  }

  /** Resolves to the reply's content, or to null if the kernel went away. */
  private async request(content: Request): Promise<unknown> {
    const kernel = this.kernel;
    if (!kernel) {
      return null;
    }
    const message = {
      channel: 'control',
      header: {
        msg_type: CONTROL_TYPE,
        msg_id: UUID.uuid4(),
        session: kernel.clientId,
        username: kernel.username,
        date: new Date().toISOString(),
        version: '5.3'
      },
      parent_header: {},
      metadata: {},
      content
    } as unknown as KernelMessage.IControlMessage;
    try {
      const future = kernel.sendControlMessage(message, true);
      // Not `done`, which waits for an "idle" that the kernel leaves out.
      const reply = await new Promise<KernelMessage.IMessage>((resolve, reject) => {
        future.onReply = resolve;
        future.done.catch(reject);
      });
      future.dispose();
      return reply.content;
    } catch {
      return null;
    }
  }
}

function endsExecution(message: KernelMessage.IMessage): boolean {
  return (
    KernelMessage.isStatusMsg(message) &&
    message.content.execution_state === 'idle' &&
    (message.parent_header as { msg_type?: string }).msg_type ===
      'execute_request'
  );
}
