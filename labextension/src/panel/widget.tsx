/** The side panel. It keeps no conversation: all that it shows is in the notebook. */
import type { EditorView } from '@codemirror/view';
import type { INotebookTracker } from '@jupyterlab/notebook';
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
import { Action, Question } from '../question';
import { callServer, type IStored, messageOf } from '../server';
import { trans } from '../words';
import { Asking } from './asking';
import { replace } from './composer';
import { Conversation } from './conversation';
import { DataList, startersFor } from './data';
import { KernelWatch } from './kernel';
import { Obstacle } from './obstacle';
import { Outbox } from './outbox';
import { Setup } from './setup';
import { Waiting } from './turn';
import { type ITurn, turnsOf } from './turns';
import { widenSidebar } from './width';

export const EXPORT_COMMAND = 'jupyter-agent:export';

function AfterDrawing({ run }: { run: () => void }): null {
  React.useEffect(run);
  return null;
}

export class AgentPanel extends ReactWidget {
  constructor(
    private readonly notebooks: INotebookTracker,
    private readonly commands: CommandRegistry,
    private readonly layoutRestored: Promise<unknown>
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
    void this.fetchStored().then(() => this.activate());
  }

  protected onAfterAttach(message: Message): void {
    super.onAfterAttach(message);
    this.follow();
  }

  protected onAfterShow(): void {
    this.follow();
    if (!this.wasShown) {
      this.wasShown = true;
      void this.layoutRestored.then(() => requestAnimationFrame(() => widenSidebar(this)));
    }
  }

  protected onAfterHide(): void {
    this.follow();
  }

  protected onActivateRequest(): void {
    // The prompt box may not be drawn yet.
    this.wantsFocus = true;
    this.update();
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

  private outboxOf({ panel, link }: KernelWatch): Outbox {
    let outbox = this.outboxes.get(panel.context);
    if (!outbox) {
      outbox = new Outbox(panel.context, link);
      outbox.changed.connect(() => this.update());
      this.outboxes.set(panel.context, outbox);
    }
    return outbox;
  }

  protected render(): React.JSX.Element {
    const { watch } = this;
    const focused = this.node.querySelector(':focus');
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
        <AfterDrawing run={() => this.takeFocus(focused)} />
      </>
    );
  }

  /** When asked to, or when drawing has removed the focused control, as Undo removes itself. */
  private takeFocus(focusedBefore: Element | null): void {
    const isLost = focusedBefore?.isConnected === false && document.activeElement === document.body;
    if (this.wantsFocus || isLost) {
      this.wantsFocus = false;
      const find = (selector: string) => this.node.querySelector<HTMLElement>(selector);
      const setup = this.wantsSetup ? find('.jp-agent-setup select') : null;
      (setup ?? find('.jp-agent-box .cm-content') ?? find('.jp-agent-empty button'))?.focus();
    }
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
    const outbox = this.outboxOf(watch);
    const run = watch.link.liveRun;
    const isEmpty = !turns.length && !outbox.waiting.length;
    const write = (text: string) => {
      const view = this.box.current!;
      const { from, to } = view.state.selection.main;
      const gap = view.state.sliceDoc(Math.max(from - 1, 0), from).trim() ? ' ' : '';
      replace(view, from, to, gap + text);
      view.focus();
    };
    return (
      <>
        {!!overview?.data.length && (
          <DataList data={overview.data} open={isEmpty} onPick={name => write(`@${name} `)} />
        )}
        <Conversation watch={watch} turns={turns} waiting={outbox.waiting.length}>
          {isEmpty && (
            <div className="jp-agent-empty">
              <h3>{trans.__('What do you want to know?')}</h3>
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
          {outbox.waiting.map((request, index) => (
            <Waiting
              key={index}
              panel={panel}
              text={request.text}
              onCancel={() => {
                outbox.withdraw(request);
                this.activate();
              }}
            />
          ))}
        </Conversation>
        {run?.question && (
          <Question
            key={run.question.id}
            run={run}
            question={run.question}
            onAnswered={() => this.box.current?.focus()}
          />
        )}
        <Obstacle
          watch={watch}
          requirement={this.stored?.requirement}
          execute={command => void this.commands.execute(command)}
        />
        <Asking
          watch={watch}
          stored={this.stored}
          box={this.box}
          outbox={outbox}
          history={turns.map(turn => turn.request).filter(text => !text.startsWith('%agent'))}
        />
      </>
    );
  }

  private readonly box: React.MutableRefObject<EditorView | null> = { current: null };
  private readonly outboxes = new WeakMap<object, Outbox>();
  private wantsFocus = false;
  private wasShown = false;
  private watch: KernelWatch | null = null;
  private turns: ITurn[] | null = null;
  private stored: IStored | null = null;
  private serverFault = '';
  /** Undefined until the user has opened or closed it, or asked something. */
  private wantsSetup?: boolean;
}
