import type { IRenderMime, IRenderMimeRegistry } from '@jupyterlab/rendermime';
import { Signal } from '@lumino/signaling';
import { Panel } from '@lumino/widgets';

import { showWidget } from '../ipywidget';
import { WIDGET_MIME } from '../protocol';

/** The ids of our widgets that have a kernel behind them. */
class LiveModels {
  readonly changed = new Signal<this, string>(this);

  has(id: string): boolean {
    return this.ids.has(id);
  }

  set(id: string, isLive: boolean): void {
    this.ids[isLive ? 'add' : 'delete'](id);
    this.changed.emit(id);
  }

  private readonly ids = new Set<string>();
}

export const liveModels = new LiveModels();

/** A widget while it lives. Before and after that, the picture or table in the same output. */
export class LiveOutput extends Panel implements IRenderMime.IRenderer {
  constructor(private readonly rendermime: IRenderMimeRegistry) {
    super();
    liveModels.changed.connect((_, id) => {
      if (id === this.modelId) {
        void this.refresh();
      }
    }, this);
  }

  renderModel(model: IRenderMime.IMimeModel): Promise<void> {
    this.model = model;
    this.modelId = (model.data[WIDGET_MIME] as { model_id: string }).model_id;
    return this.refresh();
  }

  private async refresh(): Promise<void> {
    const { model, rendermime } = this;
    [...this.widgets].forEach(widget => widget.dispose());
    const isLive = liveModels.has(this.modelId);
    if (!model || (isLive && showWidget(rendermime, this, this.modelId))) {
      return;
    }
    const others = { ...model.data };
    delete others[WIDGET_MIME];
    const type = rendermime.preferredMimeType(others, model.trusted ? 'any' : 'ensure');
    if (type) {
      const fallback = rendermime.createRenderer(type);
      this.addWidget(fallback);
      await fallback.renderModel(model);
    }
  }

  private model?: IRenderMime.IMimeModel;
  private modelId = '';
}
