/** A request names a cell by its id. The user sees the cell's first line instead. */
import type { Extension } from '@codemirror/state';
import { Decoration, EditorView, MatchDecorator, ViewPlugin, WidgetType } from '@codemirror/view';
import type { INotebookModel } from '@jupyterlab/notebook';

import { element } from './elements';
import { gistOf } from './panel/turns';
import { trans } from './words';

export const CELL_MENTION = /(@cell:[\w-]{8,})/g;
const MAX_LABEL_CHARACTERS = 32;

export function cellLabel(notebook: INotebookModel, mention: string): string {
  const id = mention.replace('@cell:', '');
  const cell = Array.from(notebook.cells ?? []).find(known => known.id.startsWith(id));
  const gist = cell ? gistOf(cell) || trans.__('an empty cell') : trans.__('a deleted cell');
  return gist.length > MAX_LABEL_CHARACTERS ? `${gist.slice(0, MAX_LABEL_CHARACTERS)}…` : gist;
}

class Chip extends WidgetType {
  constructor(private readonly label: string) {
    super();
  }

  eq(other: Chip): boolean {
    return other.label === this.label;
  }

  toDOM(): HTMLElement {
    return element('code', 'jp-agent-chip', this.label);
  }
}

/** In an editor, each mention of a cell is one piece that the caret steps over. */
export function cellChips(notebook: INotebookModel): Extension {
  const matcher = new MatchDecorator({
    regexp: new RegExp(CELL_MENTION),
    decoration: ([mention]) => Decoration.replace({ widget: new Chip(cellLabel(notebook, mention)) })
  });
  return ViewPlugin.define(
    view => ({
      chips: matcher.createDeco(view),
      update(update) {
        this.chips = matcher.updateDeco(update, this.chips);
      }
    }),
    {
      decorations: plugin => plugin.chips,
      provide: plugin =>
        EditorView.atomicRanges.of(view => view.plugin(plugin)?.chips ?? Decoration.none)
    }
  );
}
