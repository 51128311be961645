import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { type Cell, isCodeCellModel } from '@jupyterlab/cells';
import { IEditorServices } from '@jupyterlab/codeeditor';
import { IDocumentManager } from '@jupyterlab/docmanager';
import {
  type Notebook,
  NotebookActions,
  NotebookPanel
} from '@jupyterlab/notebook';

import { showClientCalls } from './calls';
import { decorateCells } from './decorations';
import { setEditorServices } from './editor';
import { Link, links } from './link';
import { isPrompt, quietly } from './marker';
import { panelPlugin } from './panel/plugin';
import { HOST_KEY, VIEW_MIME } from './protocol';
import { earlyAutosave } from './saving';
import { markStaleAnswers } from './stale';
import { keepSkipTagsTrue } from './tags';
import { RunView } from './view';
import { renderWidgetsIn, widgetsPlugin } from './widgets/plugin';

const plugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-data-agent:cells',
  description: "Writes the agent's steps into the notebook as cells.",
  autoStart: true,
  requires: [IEditorServices],
  optional: [IDocumentManager],
  activate: (app, editors: IEditorServices, documents: IDocumentManager | null) => {
    setEditorServices(editors);
    app.docRegistry.addWidgetExtension('Notebook', {
      createNew: (panel: NotebookPanel) => attach(panel, documents)
    });
    NotebookActions.executionScheduled.connect((_, { notebook, cell }) =>
      announceHost(notebook, cell)
    );
    NotebookActions.executed.connect((_, { notebook, cell }) => {
      restoreCount(notebook, cell);
      const { model } = cell;
      // A cell that Run All gave up on has no count, and has not run.
      if (notebook.model && isCodeCellModel(model) && model.executionCount) {
        markStaleAnswers(notebook.model, model);
      }
    });
  }
};

export default [plugin, widgetsPlugin, panelPlugin];

function attach(panel: NotebookPanel, documents: IDocumentManager | null): void {
  const { context } = panel;
  let link = links.get(context);
  if (!link) {
    link = new Link(context, earlyAutosave(context, documents));
    links.set(context, link);
    void context.ready.then(() => keepSkipTagsTrue(context.model));
  }
  const { runs } = link;
  const { rendermime } = panel.content;
  rendermime.addFactory(
    {
      safe: true,
      mimeTypes: [VIEW_MIME],
      createRenderer: () => new RunView(rendermime, runs)
    },
    -20
  );
  renderWidgetsIn(panel);
  decorateCells(panel, link);
  showClientCalls(panel, link);
}

function linkOf(notebook: Notebook): Link | undefined {
  const panel = notebook.parent;
  return panel instanceof NotebookPanel ? links.get(panel.context) : undefined;
}

/**
 * Tell the kernel that we are here, in the request itself, so that it never has to guess.
 *
 * JupyterLab copies the cell's metadata into the request right after this signal.
 */
function announceHost(notebook: Notebook, { model }: Cell): void {
  const id = linkOf(notebook)?.notebookId;
  if (id && isCodeCellModel(model)) {
    const host = { name: 'extension', notebook: id };
    quietly(model, () => model.setMetadata(HOST_KEY, host));
    queueMicrotask(() => quietly(model, () => model.deleteMetadata(HOST_KEY)));
  }
}

/** The kernel's reply to a prompt carries the count of its last step. */
function restoreCount(notebook: Notebook, { model }: Cell): void {
  for (const run of linkOf(notebook)?.runs.values() ?? []) {
    const count = run.counts.get(model.id);
    if (count !== undefined && isCodeCellModel(model)) {
      if (isPrompt(model.sharedModel.getSource())) {
        model.executionCount = count;
      }
      run.counts.delete(model.id);
    }
  }
}
