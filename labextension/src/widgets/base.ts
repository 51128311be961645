/** The twin of `jupyter_agent/analyst/widgets/base.py`. */
import { DOMWidgetModel, DOMWidgetView } from '@jupyter-widgets/base';
import { type JSONObject, UUID } from '@lumino/coreutils';

import { element } from '../elements';
import { liveModels } from './output';

/** A request that takes longer is probably queued behind a running cell. */
const PATIENCE_MILLISECONDS = 600;

export class AgentModel extends DOMWidgetModel {
  initialize(...given: Parameters<DOMWidgetModel['initialize']>): void {
    super.initialize(...given);
    const announce = () => liveModels.set(this.model_id, this.comm_live);
    this.on('comm_live_update', announce);
    this.on('destroy comm:close', () => liveModels.set(this.model_id, false));
    announce();
  }
}

export class AgentView<Content> extends DOMWidgetView {
  protected get content(): Content {
    return this.model.get('content') as Content;
  }

  protected readonly status = element('div', 'jp-agent-status');

  render(): void {
    // The class keeps MathJax from reading prices as formulas.
    this.el.classList.add('jp-agent-widget', 'mathjax_ignore', 'tex2jax_ignore');
    this.el.setAttribute('data-lm-suppress-shortcuts', 'true');
    this.status.setAttribute('role', 'status');
    this.listenTo(this.model, 'msg:custom', (reply: JSONObject) => {
      if (reply.id === this.asked?.id) {
        this.asked?.resolve(reply);
      }
    });
  }

  protected say(text: string, isError = false): void {
    this.status.textContent = text;
    this.status.classList.toggle('jp-mod-error', isError);
  }

  /** Resolves to null if the kernel refused, which is shown, or if a later request came. */
  protected async ask<Reply>(request: object): Promise<Reply | null> {
    this.asked?.resolve(null);
    const slow = setTimeout(
      () => this.say('Waiting for the kernel…'),
      PATIENCE_MILLISECONDS
    );
    const reply = await new Promise<JSONObject | null>(resolve => {
      this.asked = { id: UUID.uuid4(), resolve };
      this.send({ id: this.asked.id, ...request });
    });
    clearTimeout(slow);
    if (reply) {
      this.say((reply.error as string | undefined) ?? '', true);
    }
    return reply && !reply.error ? (reply as Reply) : null;
  }

  private asked?: { id: string; resolve: (reply: JSONObject | null) => void };
}
