import type { IRenderMime, IRenderMimeRegistry } from '@jupyterlab/rendermime';
import type { Panel } from '@lumino/widgets';

import { IPYWIDGET_MIME } from './protocol';

/** Have ipywidgets show a widget in `parent`, if its extension is there. */
export function showWidget(
  rendermime: IRenderMimeRegistry,
  parent: Panel,
  modelId: string
): IRenderMime.IRenderer | undefined {
  if (!rendermime.getFactory(IPYWIDGET_MIME)) {
    return undefined;
  }
  const renderer = rendermime.createRenderer(IPYWIDGET_MIME);
  parent.addWidget(renderer);
  const view = { version_major: 2, version_minor: 0, model_id: modelId };
  // Not awaited: nothing else must depend on the widget manager.
  void renderer.renderModel(
    rendermime.createModel({ data: { [IPYWIDGET_MIME]: view }, trusted: true })
  );
  return renderer;
}
