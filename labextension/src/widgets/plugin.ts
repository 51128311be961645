import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import type { NotebookPanel } from '@jupyterlab/notebook';

import { WIDGET_MIME } from '../protocol';
import { panels } from './cell';
import { LiveOutput } from './output';

export const widgetsPlugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-data-agent:widgets',
  description: "Shows the agent's charts and tables as widgets.",
  autoStart: true,
  activate: async app => {
    // Imported here, so that cells are still written where ipywidgets' extension is missing.
    const { IJupyterWidgetRegistry } = await import('@jupyter-widgets/base');
    const registry = await app.resolveOptionalService(IJupyterWidgetRegistry);
    registry?.registerWidget({
      name: 'jupyter-data-agent',
      version: '1.0.0',
      exports: async () => ({
        AgentModel: (await import('./base')).AgentModel,
        ChartView: (await import('./chart')).ChartView,
        TableView: (await import('./table')).TableView
      })
    });
  }
};

export function renderWidgetsIn(panel: NotebookPanel): void {
  panels.add(panel);
  panel.disposed.connect(() => panels.delete(panel));
  const { rendermime } = panel.content;
  rendermime.addFactory(
    {
      safe: true,
      mimeTypes: [WIDGET_MIME],
      createRenderer: () => new LiveOutput(rendermime)
    },
    -20
  );
}
