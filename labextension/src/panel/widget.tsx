/** The side panel. It keeps no conversation: all that it shows is in the notebook. */
import type { INotebookTracker, NotebookPanel } from '@jupyterlab/notebook';
import {
  downloadIcon,
  ReactWidget,
  settingsIcon,
  ToolbarButtonComponent
} from '@jupyterlab/ui-components';
import type { CommandRegistry } from '@lumino/commands';
import type { Message } from '@lumino/messaging';
import { Signal } from '@lumino/signaling';
import React from 'react';

import { links } from '../link';
import { Action } from '../question';
import { callServer, type IStored, messageOf } from '../server';
import { trans } from '../words';
import { Asking } from './asking';
import { Conversation } from './conversation';
import { DataList, startersFor } from './data';
import { KernelWatch } from './kernel';
import { Obstacle } from './obstacle';
import { Setup } from './setup';
import { type ITurn, turnsOf } from './turns';

export const EXPORT_COMMAND = 'jupyter-agent:export';

export class AgentPanel extends ReactWidget {
  constructor(
    private readonly notebooks: INotebookTracker,
    private readonly commands: CommandRegistry
  ) {
    super();
    this.id = 'jupyter-agent-panel';
    this.addClass('jp-agent-panel');
    this.node.setAttribute('role', 'region');
    this.node.setAttribute('aria-label', trans.__('Agent'));
    notebooks.currentChanged.connect(() => this.follow(), this);
  }

  showSetup(): void {
    this.wantsSetup = true;
    void this.fetchStored();
  }

  protected onAfterAttach(message: Message): void {
    super.onAfterAttach(message);
    this.follow();
  }

  protected onAfterShow(): void {
    this.follow();
  }

  protected onAfterHide(): void {
    this.follow();
  }

  protected onActivateRequest(): void {
    requestAnimationFrame(() => this.box.current?.focus());
  }

  /** A closed panel watches nothing, so it loads nothing into a kernel. */
  private follow(): void {
    const panel = this.isVisible ? this.notebooks.currentWidget : null;
    if (panel !== (this.watch?.panel ?? null)) {
      if (this.watch) {
        Signal.disconnectBetween(this.watch.panel.context.model, this);
        Signal.disconnectBetween(this.watch.panel.context, this);
        Signal.disconnectBetween(this.watch.link, this);
        this.watch.dispose();
      }
      const link = panel && links.get(panel.context);
      this.watch = link ? new KernelWatch(panel, link) : null;
      this.turns = null;
      const redraw = () => this.update();
      this.watch?.changed.connect(redraw, this);
      link?.changed.connect(() => {
        if (link.liveRun) {
          this.wantsSetup ??= false; // Asking takes the model that was on offer.
        }
        redraw();
      }, this);
      panel?.context.model.contentChanged.connect(() => {
        this.turns = null;
        redraw();
      }, this);
      panel?.context.pathChanged.connect(redraw, this);
    }
    if (this.isVisible && !this.stored) {
      void this.fetchStored();
    }
    this.update();
  }

  private async fetchStored(): Promise<void> {
    try {
      this.stored = await callServer<IStored>('GET', 'settings');
    } catch (error) {
      this.serverFault = messageOf(error);
    }
    this.update();
  }

  private readonly onSaved = (stored: IStored): void => {
    this.stored = stored;
    this.closeSetup();
    const { watch } = this;
    if (watch?.link.state) {
      void watch.link.handOverSettings().then(() => watch.look());
    }
  };

  private readonly closeSetup = (): void => {
    this.wantsSetup = false;
    this.update();
    this.activate();
  };

  private setDraft(panel: NotebookPanel, draft: string): void {
    this.drafts.set(panel.context, draft);
    this.update();
  }

  protected render(): React.JSX.Element {
    const { watch } = this;
    return (
      <>
        <header>
          <h2>{trans.__('Agent')}</h2>
          <span>{watch?.panel.title.label}</span>
          <ToolbarButtonComponent
            icon={downloadIcon}
            tooltip={trans.__('Export…')}
            enabled={!!watch}
            onClick={() => void this.commands.execute(EXPORT_COMMAND)}
          />
          <ToolbarButtonComponent
            icon={settingsIcon}
            tooltip={trans.__('Choose a model')}
            onClick={() => this.showSetup()}
          />
        </header>
        {this.renderSetup()}
        {watch ? (
          <React.Fragment key={watch.panel.id}>{this.renderNotebook(watch)}</React.Fragment>
        ) : (
          <div className="jp-agent-empty">
            <p>{trans.__('Open a notebook to ask about its data.')}</p>
            <Action
              label={trans.__('New notebook')}
              onClick={() => this.commands.execute('notebook:create-new')}
            />
          </div>
        )}
      </>
    );
  }

  private renderSetup(): React.ReactNode {
    const isFirstRun = !this.stored?.model && this.watch?.overview?.is_set_up === false;
    if (this.stored && (this.wantsSetup ?? isFirstRun)) {
      return <Setup stored={this.stored} onSaved={this.onSaved} onClose={this.closeSetup} />;
    }
    return this.wantsSetup && <p className="jp-agent-note jp-mod-error">{this.serverFault}</p>;
  }

  private renderNotebook(watch: KernelWatch): React.JSX.Element {
    const { panel, overview } = watch;
    const turns = (this.turns ??= turnsOf(panel.context.model));
    const draft = this.drafts.get(panel.context) ?? '';
    const write = (text: string) => {
      this.setDraft(panel, text);
      this.activate();
    };
    return (
      <>
        {!!overview?.data.length && (
          <DataList
            data={overview.data}
            open={!turns.length}
            onPick={name => write(`${draft.trimEnd()} @${name} `.trimStart())}
          />
        )}
        <Conversation watch={watch} turns={turns}>
          {!turns.length && (
            <div className="jp-agent-empty">
              <p>
                {trans.__(
                  'Ask in your own words. The agent runs code in this kernel, and writes its steps into the notebook.'
                )}
              </p>
              {(overview ? startersFor(overview) : []).map(question => (
                <Action key={question} label={question} onClick={() => write(question)} />
              ))}
            </div>
          )}
        </Conversation>
        <Obstacle
          watch={watch}
          requirement={this.stored?.requirement}
          execute={command => void this.commands.execute(command)}
        />
        <Asking
          watch={watch}
          stored={this.stored}
          box={this.box}
          draft={draft}
          history={turns.map(turn => turn.request).filter(text => !text.startsWith('%agent'))}
          onDraft={text => this.setDraft(panel, text)}
        />
      </>
    );
  }

  private readonly box = React.createRef<HTMLTextAreaElement>();
  private readonly drafts = new WeakMap<object, string>();
  private watch: KernelWatch | null = null;
  private turns: ITurn[] | null = null;
  private stored: IStored | null = null;
  private serverFault = '';
  /** Undefined until the user has opened or closed it, or asked something. */
  private wantsSetup?: boolean;
}
