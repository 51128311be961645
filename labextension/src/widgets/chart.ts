/** The view of `jupyter_agent/analyst/widgets/chart.py`. */
import type { View } from 'vega';

import { button, element } from '../elements';
import { AgentView } from './base';
import { addCell, rewriteCell } from './cell';
import { type IPlan, pickers, type Recipe, type Selected, selectors } from './controls';

interface IChart {
  spec: string;
  hints: string[];
  alt: string;
  insights?: string[];
  remark?: string;
  plan?: IPlan;
}

interface ISceneItem {
  datum?: Record<string, unknown>;
  mark?: { group?: ISceneItem };
}

const SELECTIONS = ['brush', 'picked'];
const COUNTING_MILLISECONDS = 200;

export class ChartView extends AgentView<IChart> {
  render(): void {
    super.render();
    this.el.classList.add('jp-agent-chart');
    const saves = ['PNG', 'SVG', 'HTML'].map(format =>
      button(format, () => this.save(format.toLowerCase()), `Save as ${format}`)
    );
    const own = this.content.plan ? [this.keep, this.reset, this.extract, this.size] : [];
    const exports = element('span', 'jp-agent-saves', ...saves);
    const actions = element('div', 'jp-agent-bar', ...own, exports);
    const typed = element('details', '', element('summary', '', 'Select by value'), this.ranges);
    const help = element('div', 'jp-agent-help', ...(own.length ? [typed] : []), this.hints);
    this.canvas.tabIndex = 0; // A chart that is too wide scrolls.
    this.size.setAttribute('aria-live', 'polite');
    this.canvas.addEventListener('pointerleave', () => this.tip.remove());
    this.el.append(this.canvas, this.insights, this.controls, actions, help, this.status);
    this.widths.observe(this.canvas);
    // A theme's colours apply once its style sheet has loaded, which is before these change.
    this.themes.observe(document.body, { attributeFilter: ['data-jp-theme-name'] });
    this.say(this.content.remark ?? '');
    void this.show(this.content);
  }

  remove(): void {
    this.themes.disconnect();
    this.widths.disconnect();
    clearTimeout(this.counting);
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
    this.select({});
    const { plan } = this.shown;
    this.ranges.replaceChildren(
      ...(plan ? selectors(plan, selected => this.select(selected)) : [])
    );
    this.width = this.canvas.clientWidth;
    try {
      const vega = (this.vega = draw(this.shown.spec, this.canvas, this.tip));
      for (const name of this.signals()) {
        vega.addSignalListener(name, () => this.select(this.brushed()));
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

  private async resize(): Promise<void> {
    const width = this.canvas.clientWidth;
    if (this.vega && width && width !== this.width) {
      this.width = width;
      const { resize } = await import('./vega');
      await resize(this.vega, this.shown.spec, width);
    }
  }

  /** The kernel counts the rows, once the pointer or the typing has come to rest. */
  private select(selected: Selected): void {
    const isEmpty = !Object.values(selected).some(values => values.length);
    this.selected = selected;
    this.extract.disabled = isEmpty;
    this.size.textContent = '';
    clearTimeout(this.counting);
    if (!isEmpty) {
      this.counting = setTimeout(() => void this.count(), COUNTING_MILLISECONDS);
    }
  }

  private async count(): Promise<void> {
    const { selected } = this;
    const request = { action: 'count', recipe: this.shown.plan!.recipe, selected };
    const reply = await this.ask<{ size: string }>(request);
    if (reply && selected === this.selected) {
      this.size.textContent = reply.size;
    }
  }

  private async change(recipe: Recipe, name: string): Promise<void> {
    this.select({});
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

  private brushed(): Selected {
    const { plan } = this.shown;
    const selected: Selected = {};
    for (const name of this.signals()) {
      const signal = this.vega?.signal(name) as Selected;
      for (const [field, values] of Object.entries(signal)) {
        if (Array.isArray(values) && values.length) {
          const isDate = plan?.fields.find(one => one.name === field)?.isDate;
          selected[field] = isDate ? values.map(wallTime) : values;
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
    clearTimeout(this.counting);
    const request = { action: 'select', recipe, selected: this.selected };
    const reply = await this.ask<{ code: string }>(request);
    if (reply) {
      this.say(addCell(this.el, reply.code), true);
    }
  }

  private async keepShown(): Promise<void> {
    const { code, stored, recipe } = this.shown.plan!;
    const { hash } = this.content.plan!.stored;
    clearTimeout(this.counting);
    if (await this.ask({ action: 'keep', recipe })) {
      this.say(rewriteCell(this.el, hash, code, stored), true);
    }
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
  private selected: Selected = {};
  private counting?: number;
  private width = 0;
  private readonly widths = new ResizeObserver(() => void this.resize());
  private readonly themes = new MutationObserver(() => void this.draw());
  private readonly canvas = element('div', 'jp-agent-canvas');
  private readonly tip = element('div', 'jp-agent-tip');
  private readonly insights = element('ul', 'jp-agent-insights');
  private readonly controls = element('div', 'jp-agent-bar');
  private readonly ranges = element('div', 'jp-agent-bar');
  private readonly size = element('span', 'jp-agent-size');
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
