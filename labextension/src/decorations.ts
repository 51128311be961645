/** The mark on the agent's cells, and the buttons under a cell. */
import type { Cell } from '@jupyterlab/cells';
import type { NotebookPanel } from '@jupyterlab/notebook';
import { Throttler } from '@lumino/polling';
import { type PanelLayout, Widget } from '@lumino/widgets';

import { button } from './elements';
import type { Link } from './link';
import { ownMarker } from './marker';
import { offersOf } from './offers';

const bars = new WeakMap<Cell, Widget>();

export function decorateCells(panel: NotebookPanel, link: Link): void {
  const refresh = new Throttler(
    () => panel.content.widgets.forEach(cell => decorate(panel, cell)),
    { limit: 150, edge: 'trailing' }
  );
  const soon = () => void refresh.invoke().catch(() => null);
  panel.context.model.contentChanged.connect(soon, panel);
  panel.content.cellInViewportChanged.connect(soon, panel);
  let known = '';
  link.changed.connect(() => {
    // A run reports ten times a second, and little of that bears on the buttons.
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
  const { role } = ownMarker(cell.model);
  cell.toggleClass('jp-agent-cell', role === 'step' || role === 'answer');
  const offers = offersOf(panel, cell.model);
  const key = offers.map(offer => offer.label).join();
  if (key === (bars.get(cell)?.node.dataset.offers ?? '')) {
    return;
  }
  bars.get(cell)?.dispose();
  bars.delete(cell);
  if (offers.length) {
    const bar = new Widget();
    bar.addClass('jp-agent-offers');
    bar.node.dataset.offers = key;
    for (const { label, title } of offers) {
      // Looked up anew, because the cell may belong to another run by then.
      const take = () => offersOf(panel, cell.model).find(o => o.label === label)?.take();
      bar.node.append(button(label, take, title));
    }
    (cell.layout as PanelLayout).addWidget(bar);
    bars.set(cell, bar);
  }
}
