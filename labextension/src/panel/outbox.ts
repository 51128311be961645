/** What the user has written for one notebook and the kernel hasn't taken yet. */
import type { NotebookPanel } from '@jupyterlab/notebook';
import { Signal } from '@lumino/signaling';

import { addPrompt, promptSource, runCell } from '../actions';
import { textModel } from '../editor';
import type { Link, NotebookContext } from '../link';
import type { IOverview, IQuestion } from '../protocol';
import { isYes, typedAnswer } from '../question';
import type { Run } from '../run';
import { trans } from '../words';
import { recall, remember } from './remembered';

export interface IRequest {
  text: string;
  flags: string[];
  /** The kernel's own model, if the picker showed that and knew its name. */
  defaultModel?: string;
}

export class Outbox {
  readonly changed = new Signal<this, void>(this);
  /** The text of the prompt box. */
  readonly draft;
  readonly waiting: IRequest[] = [];
  /** Why a text has come back to the prompt box. */
  problem = '';

  constructor(
    private readonly context: NotebookContext,
    private readonly link: Link
  ) {
    this.path = context.path;
    this.draft = textModel(recall(`draft:${this.path}`));
    let wasEmpty = !this.text;
    this.draft.sharedModel.changed.connect(() => {
      if (wasEmpty) {
        this.questionAtStart = link.liveRun?.question ?? null;
      }
      wasEmpty = !this.text;
      this.onChange();
    });
    context.pathChanged.connect(() => this.onChange());
  }

  get text(): string {
    return this.draft.sharedModel.getSource();
  }

  set text(text: string) {
    this.draft.sharedModel.setSource(text);
  }

  /** The text that is `step` requests earlier. Each one is kept as the user left it. */
  browse(history: string[], step: number): string | undefined {
    const place = this.place + step;
    if (place < 0 || place > history.length) {
      return undefined;
    }
    this.browsed.set(this.place, this.text);
    this.place = place;
    return this.browsed.get(place) ?? history.at(-place);
  }

  /** Empties the box. If it showed an earlier request, the draft comes back. */
  take(): string {
    const { text, hiddenDraft } = this;
    this.place = 0;
    this.browsed.clear();
    this.problem = '';
    this.text = hiddenDraft;
    return text.trim();
  }

  /** Answers the run's question, or else steers the run. */
  async tell(run: Run, text: string): Promise<void> {
    const { question } = run;
    if (question && question.kind !== 'open' && isYes(text) && question !== this.questionAtStart) {
      this.questionAtStart = question;
      this.giveBack(text, trans.__('You wrote this before the question came. Send it again to agree.'));
      return;
    }
    if (question) {
      const answer = typedAnswer(question, text);
      // A "no" to a confirmation carries no words, so they go as a remark.
      if (question.kind === 'confirm' && answer.text) {
        await run.steer(text);
      }
      if (await run.answer(question, answer)) {
        return;
      }
    } else if (await run.steer(text)) {
      return;
    }
    // Not sent as a new request: the user hasn't seen the mode and model that it would get.
    this.giveBack(text, trans.__('The run ended before it got this. Send it again to ask anew.'));
  }

  /** Resolves once the request has run, or has come back. */
  send(panel: NotebookPanel, request: IRequest): Promise<void> {
    this.waiting.push(request);
    this.onChange();
    return runCell(panel, async loaded => {
      const problem = await this.problemWith(request, loaded?.status === 'ok').catch(String);
      if (problem) {
        this.withdraw(request, problem);
      } else if (this.remove(request)) {
        this.onChange();
        return addPrompt(panel, promptSource(request.text, request.flags));
      }
      return [];
    });
  }

  /** Takes a waiting request back into the prompt box. */
  withdraw(request: IRequest, problem = ''): void {
    if (this.remove(request)) {
      this.giveBack(request.text, problem);
    }
  }

  /** Why the request can't be sent, or an empty string. */
  private async problemWith(request: IRequest, hasMagics: boolean): Promise<string> {
    if (!hasMagics) {
      return trans.__('This was not sent, because the kernel stopped or could not load the agent.');
    }
    if (request.defaultModel) {
      await this.link.handOverSettings();
      const overview = (await this.link.request({ action: 'overview' })) as IOverview | null;
      if (overview?.model !== request.defaultModel) {
        return trans.__('This was not sent, because the model has changed. Check it, and send again.');
      }
    }
    return '';
  }

  private remove(request: IRequest): boolean {
    const index = this.waiting.indexOf(request);
    return index >= 0 && this.waiting.splice(index, 1).length > 0;
  }

  private giveBack(text: string, problem: string): void {
    this.problem = problem;
    // Into the draft, and not into an earlier request that the box may be showing.
    const draft = this.place ? this.hiddenDraft : this.text;
    this.browsed.set(this.place, this.text);
    this.place = 0;
    this.text = paragraphs(draft, text);
  }

  private get hiddenDraft(): string {
    return this.place ? (this.browsed.get(0) ?? '') : '';
  }

  private onChange(): void {
    remember(`draft:${this.path}`, '');
    this.path = this.context.path;
    const waiting = this.waiting.map(request => request.text);
    remember(`draft:${this.path}`, paragraphs(...waiting, this.hiddenDraft, this.text));
    this.changed.emit();
  }

  private readonly browsed = new Map<number, string>();
  private place = 0;
  /** The question that was open when the user began to write the draft. */
  private questionAtStart: IQuestion | null = null;
  private path: string;
}

function paragraphs(...texts: string[]): string {
  return texts.filter(text => text.trim()).join('\n\n');
}
