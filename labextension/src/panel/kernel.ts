/** What the panel knows of a notebook's kernel. */
import type { NotebookPanel } from '@jupyterlab/notebook';
import type { Kernel } from '@jupyterlab/services';
import { Signal } from '@lumino/signaling';

import { loadMagics } from '../actions';
import { endsKernel, type Link } from '../link';
import type { IOverview } from '../protocol';

export type Condition =
  | 'none'
  | 'starting'
  | 'dead'
  | 'foreign'
  | 'missing'
  | 'busy'
  | 'ready';

export class KernelWatch {
  readonly changed = new Signal<this, void>(this);
  overview: IOverview | null = null;
  /** Why the magics could not be loaded. */
  failure = '';

  constructor(
    readonly panel: NotebookPanel,
    readonly link: Link
  ) {
    const session = panel.sessionContext;
    session.statusChanged.connect((_, status) => this.onStatus(status), this);
    session.kernelChanged.connect(() => this.onStatus('restarting'), this);
    void this.look();
  }

  dispose(): void {
    Signal.clearData(this);
  }

  get condition(): Condition {
    const session = this.panel.sessionContext;
    const status = this.link.kernel?.status;
    if (!status) {
      return session.isReady || session.hasNoKernel ? 'none' : 'starting';
    }
    if (status === 'dead') {
      return 'dead';
    }
    if (this.language && this.language !== 'python') {
      return 'foreign';
    }
    if (this.failure) {
      return 'missing';
    }
    return status === 'busy' ? 'busy' : this.overview ? 'ready' : 'starting';
  }

  /** Load the magics if need be, and ask what the kernel holds. */
  async look(): Promise<void> {
    const { kernel } = this.link;
    if (!kernel || this.looking === kernel) {
      return;
    }
    this.looking = kernel;
    try {
      this.language = (await kernel.info).language_info.name.toLowerCase();
      if (this.language === 'python' && (this.link.state || (await this.load()))) {
        if (!this.overview) {
          // The model may have been changed from another notebook.
          await this.link.handOverSettings();
        }
        const reply = await this.link.request({ action: 'overview' });
        this.overview = (reply as IOverview | null)?.data ? (reply as IOverview) : null;
      }
    } finally {
      this.looking = this.looking === kernel ? null : this.looking;
      this.changed.emit();
    }
  }

  private async load(): Promise<boolean> {
    const reply = await loadMagics(this.panel);
    this.failure = reply?.status === 'error' ? `${reply.ename}: ${reply.evalue}` : '';
    return reply?.status === 'ok';
  }

  private onStatus(status: Kernel.Status): void {
    if (endsKernel(status)) {
      this.overview = this.looking = null;
      this.failure = this.language = '';
    } else if (status === 'idle' && !this.failure) {
      // Our own attempt to load also ends in "idle", so a failed one isn't repeated.
      void this.look();
    }
    this.changed.emit();
  }

  private language = '';
  private looking: Kernel.IKernelConnection | null = null;
}
