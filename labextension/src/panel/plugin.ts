import { ILayoutRestorer, type JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette, InputDialog } from '@jupyterlab/apputils';
import type { ICellModel } from '@jupyterlab/cells';
import { IDocumentManager } from '@jupyterlab/docmanager';
import { INotebookTracker, type NotebookPanel } from '@jupyterlab/notebook';
import { ISettingRegistry } from '@jupyterlab/settingregistry';
import { ITranslator } from '@jupyterlab/translation';
import { editIcon, LabIcon } from '@jupyterlab/ui-components';

import { edit, explain, fix, rerun, reveal, undo } from '../actions';
import { exportNotebook } from '../exporting';
import { links } from '../link';
import { notifyOf } from '../notices';
import { isPython } from '../offers';
import { errorOf } from '../outline';
import { trans, useTranslator } from '../words';
import { turnsOf } from './turns';
import { AgentPanel } from './widget';

const ID = 'jupyter-data-agent:panel';

const agentIcon = new LabIcon({
  name: 'jupyter-data-agent:agent',
  svgstr:
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" width="16"><path class="jp-icon3" fill="#616161" fill-rule="evenodd" d="M4 2h16a2 2 0 0 1 2 2v12a2 2 0 0 1-2 2H8l-6 4V4a2 2 0 0 1 2-2zm2.500 9v4h2.500v-4zm4.250-6v10h2.500V5zM15 8v7h2.500V8z"/></svg>'
});

export const panelPlugin: JupyterFrontEndPlugin<void> = {
  id: ID,
  description: 'The side panel of the agent, and its commands.',
  autoStart: true,
  requires: [INotebookTracker],
  optional: [ITranslator, ISettingRegistry, ICommandPalette, ILayoutRestorer, IDocumentManager],
  activate: (
    app,
    notebooks: INotebookTracker,
    translator: ITranslator | null,
    registry: ISettingRegistry | null,
    palette: ICommandPalette | null,
    restorer: ILayoutRestorer | null,
    documents: IDocumentManager | null
  ) => {
    useTranslator(translator);
    const side = new AgentPanel(notebooks, app.commands, app.restored);
    side.title.icon = agentIcon;
    side.title.caption = trans.__('Agent');
    app.shell.add(side, 'right', { rank: 50 });
    restorer?.add(side, side.id);

    let settings: ISettingRegistry.ISettings | undefined;
    registry?.load(ID).then(loaded => (settings = loaded), console.warn);
    const longSeconds = () => Number(settings?.composite.notifyAfterSeconds ?? 30);
    // JupyterLab has a use of its own for Stop's shortcut, so ours holds only during a run.
    const markRunning = () => {
      const panel = notebooks.currentWidget;
      const run = panel && links.get(panel.context)?.liveRun;
      document.body.classList.toggle('jp-agent-running', !!run);
    };
    notebooks.currentChanged.connect(markRunning);
    const announced = new WeakSet<object>();
    notebooks.widgetAdded.connect((_, panel) => {
      void panel.context.ready.then(() => {
        const link = links.get(panel.context);
        if (link && !announced.has(link)) {
          announced.add(link);
          link.changed.connect(markRunning);
          link.runAdded.connect((_, run) => {
            const show = () => {
              app.shell.activateById(panel.id);
              reveal(panel, run.status?.prompt ?? '');
            };
            const isWatching = () =>
              side.isVisible && notebooks.currentWidget?.context === panel.context;
            notifyOf(run, { name: () => panel.title.label, show, isWatching, longSeconds });
          });
        }
      });
    });

    const add = (
      name: string,
      label: string,
      /** What the command would do now, or nothing where it can't. */
      plan: (panel: NotebookPanel | null) => (() => unknown) | false | null | undefined,
      icon?: LabIcon
    ) => {
      const command = `jupyter-agent:${name}`;
      app.commands.addCommand(command, {
        label,
        caption: label,
        icon,
        isEnabled: () => !!plan(notebooks.currentWidget),
        execute: () => {
          const action = plan(notebooks.currentWidget);
          return action && action();
        }
      });
      palette?.addItem({ command, category: trans.__('Agent') });
    };
    const onCell =
      (action: (panel: NotebookPanel, cell: ICellModel) => unknown, needsError = false) =>
      (panel: NotebookPanel | null) => {
        const cell = panel?.content.activeCell?.model;
        const fits = panel && cell && isPython(panel) && (!needsError || errorOf(cell));
        return fits && (() => action(panel, cell));
      };
    const open = () => app.shell.activateById(side.id);

    add('open', trans.__('Ask the Agent'), () => open);
    add('setup', trans.__("Choose the Agent's Model…"), () => () => {
      open();
      side.showSetup();
    });
    add('stop', trans.__('Stop the Agent'), panel => {
      const run = panel && links.get(panel.context)?.liveRun;
      return run && (() => run.stop());
    });
    add('undo', trans.__("Undo the Agent's Last Run"), panel => {
      const link = panel && links.get(panel.context);
      const run = link?.state?.undoable;
      return !!run && !link.liveRun && (() => undo(panel!, run));
    });
    add('again', trans.__('Ask the Last Request Again'), panel => {
      const turn = panel && turnsOf(panel.context.model).at(-1);
      return turn && (() => rerun(panel, turn.prompt, '--again'));
    });
    add('export', trans.__('Export and Verify the Notebook…'), panel => {
      return panel && (() => exportNotebook(panel, documents));
    });
    add('fix', trans.__('Fix This Cell with the Agent'), onCell(fix, true));
    add('explain', trans.__('Explain This Cell with the Agent'), onCell(explain), agentIcon);
    add('edit', trans.__('Edit This Cell with the Agent…'), onCell(askWhatToEdit), editIcon);
  }
};

async function askWhatToEdit(panel: NotebookPanel, cell: ICellModel): Promise<void> {
  const { value } = await InputDialog.getText({
    title: trans.__('What should change in this cell?'),
    okLabel: trans.__('Propose')
  });
  if (value?.trim()) {
    await edit(panel, cell, value.trim());
  }
}
