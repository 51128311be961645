/** The view of `jupyter_agent/widgets/chart.py`. */
import type { View } from 'vega';

import { button, element } from '../elements';
import { AgentView } from './base';
import { addCell, rewriteCell } from './cell';
import { type IPlan, pickers, type Recipe } from './controls';

interface IChart {
  spec: string;
  hints: string[];
  alt: string;
  insights?: string[];
  plan?: IPlan;
}

/** By field, the chosen values or the ends of a range. */
type Selected = Record<string, unknown[]>;

interface ISceneItem {
  datum?: Record<string, unknown>;
  mark?: { group?: ISceneItem };
}

const SELECTIONS = ['brush', 'picked'];

export class ChartView extends AgentView<IChart> {
  render(): void {
    super.render();
    this.el.classList.add('jp-agent-chart');
    const saves = ['PNG', 'SVG', 'HTML'].map(format =>
      button(format, () => this.save(format.toLowerCase()), `Save as ${format}`)
    );
    const own = this.content.plan ? [this.keep, this.reset, this.extract] : [];
    const actions = element('div', 'jp-agent-bar', ...own, ...saves, this.hints);
    this.canvas.addEventListener('pointerleave', () => this.tip.remove());
    this.el.append(this.canvas, this.insights, this.controls, actions, this.status);
    // A theme's colours apply once its style sheet has loaded, which is before these change.
    this.themes.observe(document.body, { attributeFilter: ['data-jp-theme-name'] });
    void this.show(this.content);
  }

  remove(): void {
    this.themes.disconnect();
    this.vega?.finalize();
    this.tip.remove();
    super.remove();
  }

  private async show(chart: IChart): Promise<void> {
    this.shown = chart;
    const { plan } = chart;
    const items = (chart.insights ?? []).map(text => element('li', '', text));
    this.insights.replaceChildren(...items);
    this.hints.textContent = chart.hints.join(' · ');
    this.controls.replaceChildren(
      ...(plan ? pickers(plan, (recipe, name) => void this.change(recipe, name)) : [])
    );
    this.keep.disabled = this.reset.disabled = plan?.code === this.content.plan?.code;
    await this.draw();
  }

  private async draw(): Promise<void> {
    const { draw } = await import('./vega');
    this.vega?.finalize();
    this.extract.disabled = true;
    try {
      const vega = (this.vega = draw(this.shown.spec, this.canvas, this.tip));
      for (const name of this.signals()) {
        vega.addSignalListener(name, () => {
          this.extract.disabled = !Object.keys(this.selected()).length;
        });
      }
      vega.addEventListener('pointerdown', (event, item) => {
        const panel = valueAbove(item as ISceneItem, this.shown.plan?.facet);
        this.panel = (event as MouseEvent).shiftKey ? this.panel : (panel ?? this.panel);
      });
      await vega.runAsync();
      this.canvas.setAttribute('aria-label', this.shown.alt);
    } catch (error) {
      this.say(`The chart can't be drawn: ${String(error)}`, true);
    }
  }

  private async change(recipe: Recipe, name: string): Promise<void> {
    this.keep.disabled = true;
    this.reset.disabled = false;
    const chart = await this.ask<IChart>({ action: 'draw', recipe });
    if (chart) {
      const drawn = this.show(chart);
      this.controls.querySelector<HTMLElement>(`[name=${name}]`)?.focus();
      await drawn;
    }
  }

  private signals(): string[] {
    const state = this.vega?.getState({ signals: () => true }) as { signals: object };
    const known = Object.keys(state.signals);
    return this.shown.plan ? SELECTIONS.filter(name => known.includes(name)) : [];
  }

  private selected(): Selected {
    const { plan } = this.shown;
    const selected: Selected = {};
    for (const name of this.signals()) {
      const signal = this.vega?.signal(name) as Selected;
      for (const [field, values] of Object.entries(signal)) {
        if (Array.isArray(values) && values.length) {
          selected[field] = plan?.dates.includes(field) ? values.map(wallTime) : values;
        }
      }
      if (name === 'brush' && plan?.facet && Object.keys(selected).length) {
        selected[plan.facet] ??= [this.panel];
      }
    }
    return selected;
  }

  private async extractRows(): Promise<void> {
    const { recipe } = this.shown.plan!;
    const request = { action: 'select', recipe, selected: this.selected() };
    const reply = await this.ask<{ code: string }>(request);
    if (reply) {
      this.say(addCell(this.el, reply.code), true);
    }
  }

  private keepShown(): void {
    const { code, stored } = this.shown.plan!;
    const { hash } = this.content.plan!.stored;
    this.say(rewriteCell(this.el, hash, code, stored), true);
  }

  private async save(format: string): Promise<void> {
    let url = '';
    if (format !== 'html') {
      url = (await this.vega?.toImageURL(format, format === 'png' ? 2 : 1)) ?? '';
    } else {
      const { spec } = this.shown;
      const page = await this.ask<{ html: string }>({ action: 'html', spec });
      url = page ? URL.createObjectURL(new Blob([page.html], { type: 'text/html' })) : '';
    }
    if (url) {
      Object.assign(element('a'), { href: url, download: `chart.${format}` }).click();
      setTimeout(() => URL.revokeObjectURL(url), 60_000);
    }
  }

  private shown!: IChart;
  private vega?: View;
  /** The facet in which the last drag began. */
  private panel: unknown;
  private readonly themes = new MutationObserver(() => void this.draw());
  private readonly canvas = element('div', 'jp-agent-canvas');
  private readonly tip = element('div', 'jp-agent-tip');
  private readonly insights = element('ul', 'jp-agent-insights');
  private readonly controls = element('div', 'jp-agent-bar');
  private readonly hints = element('span', 'jp-agent-hint');
  private readonly keep = button(
    'Keep',
    () => this.keepShown(),
    "Rewrite the cell's code to draw this chart"
  );
  private readonly reset = button(
    'Reset',
    () => {
      this.say('');
      void this.show(this.content);
    },
    "Go back to the cell's chart"
  );
  private readonly extract = button(
    'Selection to DataFrame',
    () => this.extractRows(),
    'Add a cell that takes the rows behind the selection'
  );
}

function valueAbove(item: ISceneItem | undefined, field = ''): unknown {
  return item && (item.datum?.[field] ?? valueAbove(item.mark?.group, field));
}

/** The data's times have no zone, and Vega took them as local. */
function wallTime(value: unknown): string {
  const date = new Date(value as number);
  return new Date(+date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, -1);
}
