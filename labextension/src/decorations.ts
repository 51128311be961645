/** The look of prompts, steps and answers in the notebook, and the buttons under a cell. */
import type { Extension } from '@codemirror/state';
import type { Cell } from '@jupyterlab/cells';
import { NotebookActions, type NotebookPanel } from '@jupyterlab/notebook';
import { Throttler } from '@lumino/polling';
import { type PanelLayout, Widget } from '@lumino/widgets';

import { copyAnswer, highlightUntraced } from './answers';
import { diffColours } from './diff';
import { button } from './elements';
import type { Link } from './link';
import { ownMarker } from './marker';
import { cellChips } from './mentions';
import { offersOf } from './offers';
import { wasStopped } from './outline';
import { isSuperseded, supersedeButton } from './superseded';
import { trans } from './words';

const bars = new WeakMap<Cell, Widget>();
const extendedEditors = new WeakSet<object>();
const watchedAnswers = new WeakSet<Cell>();

export function decorateCells(panel: NotebookPanel, link: Link): void {
  const refresh = new Throttler(
    () => panel.content.widgets.forEach(cell => decorate(panel, cell)),
    { limit: 150, edge: 'trailing' }
  );
  const soon = () => void refresh.invoke().catch(() => null);
  panel.context.model.contentChanged.connect(soon, panel);
  panel.content.cellInViewportChanged.connect(soon, panel);
  // At once, or Stop would flash as an error.
  NotebookActions.executed.connect((_, { notebook, cell }) => {
    if (notebook === panel.content) {
      decorate(panel, cell);
    }
  }, panel);
  let known = '';
  link.changed.connect(() => {
    // A run reports ten times a second, and few of its reports change the buttons.
    const now = `${link.liveRun?.id} ${link.state?.undoable}`;
    if (now !== known) {
      known = now;
      soon();
    }
  }, panel);
  panel.disposed.connect(() => refresh.dispose());
  void panel.context.ready.then(soon);
}

function decorate(panel: NotebookPanel, cell: Cell): void {
  // A cell that was never scrolled to has no layout yet.
  if (cell.isDisposed || cell.isPlaceholder()) {
    return;
  }
  const { role, stale } = ownMarker(cell.model);
  const source = cell.model.sharedModel.getSource();
  const isRequest = cell.model.type === 'code' && /^\s*%%agent(\s|$)/.test(source);
  cell.toggleClass('jp-agent-cell', role === 'step' || role === 'answer');
  cell.toggleClass('jp-agent-answer-cell', role === 'answer');
  cell.toggleClass('jp-agent-stale', role === 'answer' && !!stale);
  cell.toggleClass('jp-agent-superseded', role === 'answer' && isSuperseded(cell.model));
  cell.toggleClass('jp-agent-prompt-cell', isRequest);
  cell.toggleClass('jp-agent-has-flag-line', /^%%agent([ \t]+-.*)?[ \t]*\n/.test(source));
  cell.toggleClass('jp-agent-stopped', wasStopped(cell.model));
  if (isRequest) {
    extendEditor(cell, () => cellChips(panel.context.model));
  } else if (role === 'step' && /^# @@ line \d/m.test(source)) {
    extendEditor(cell, () => diffColours('# '));
  } else if (role === 'answer' && !watchedAnswers.has(cell)) {
    watchedAnswers.add(cell);
    highlightUntraced(cell.node);
    const observer = new MutationObserver(() => highlightUntraced(cell.node));
    observer.observe(cell.node, { childList: true, subtree: true });
  }
  showButtons(panel, cell, role === 'answer');
}

function extendEditor({ editor }: Cell, extension: () => Extension): void {
  if (editor && !extendedEditors.has(editor)) {
    extendedEditors.add(editor);
    editor.injectExtension(extension());
  }
}

function showButtons(panel: NotebookPanel, cell: Cell, isAnswer: boolean): void {
  const offers = offersOf(panel, cell.model);
  const key = offers.map(offer => offer.label).join() + (isAnswer ? `,${isSuperseded(cell.model)}` : '');
  if (key === (bars.get(cell)?.node.dataset.offers ?? '')) {
    return;
  }
  if (bars.get(cell)?.node.contains(document.activeElement)) {
    cell.node.focus({ preventScroll: true }); // Or the focus would leave the notebook.
  }
  bars.get(cell)?.dispose();
  bars.delete(cell);
  if (!key) {
    return;
  }
  const bar = new Widget();
  bar.addClass('jp-agent-offers');
  bar.node.dataset.offers = key;
  // Or the notebook would take Enter on a button for its own shortcut.
  bar.node.dataset.lmSuppressShortcuts = 'true';
  if (isAnswer) {
    const copy: HTMLElement = button(trans.__('Copy'), () => copyAnswer(cell.model, copy));
    bar.node.append(copy, supersedeButton(cell.model));
  }
  for (const { label, title } of offers) {
    // Looked up anew, because the cell may belong to another run by then.
    const take = () => offersOf(panel, cell.model).find(o => o.label === label)?.take();
    bar.node.append(button(label, take, title));
  }
  (cell.layout as PanelLayout).addWidget(bar);
  bars.set(cell, bar);
}
