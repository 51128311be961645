import type { PartialJSONObject } from '@lumino/coreutils';

import { element } from '../elements';

export type Recipe = Record<string, string | number>;

/** By field, the chosen values or the ends of a range. */
export type Selected = Record<string, unknown[]>;

/** A field that rows can be selected by. It has separate values, or a range. */
interface IField {
  name: string;
  title: string;
  values?: (string | number | boolean)[];
  range?: (string | number)[];
  isDate?: boolean;
}

/** What the kernel says of a chart that the chart tool made. */
export interface IPlan {
  recipe: Recipe;
  choices: Record<string, string[]>;
  /** What the data decided, where the recipe is silent. */
  decided: Record<string, string>;
  code: string;
  stored: PartialJSONObject & { hash: string };
  fields: IField[];
  facet: string;
}

const LABELS: Record<string, string> = {
  kind: 'Kind',
  x: 'X',
  y: 'Y',
  color: 'Colour',
  facet: 'Panels',
  agg: 'Aggregate',
  period: 'Period',
  top: 'Top',
  other: 'Other'
};

/** A title holds for all of these kinds, as they draw the same figures. */
const ALIKE = ['bar', 'line', 'area'];

/** A list for each of the recipe's choices. */
export function pickers(
  plan: IPlan,
  onChange: (recipe: Recipe, name: string) => void
): HTMLElement[] {
  const recipe = { ...plan.recipe };
  // A choice that the user can't see must have no say in the next chart.
  for (const name of Object.keys(LABELS).filter(name => !(name in plan.choices))) {
    delete recipe[name];
  }
  return Object.entries(plan.choices).map(([name, values]) => {
    const current = String(recipe[name] || '');
    const decided = !current && plan.decided[name];
    const blank = decided ? `auto: ${decided}` : name in plan.decided ? 'auto' : 'none';
    const offered = new Set([...(name === 'kind' ? [] : ['']), ...values, current]);
    const select = element('select');
    for (const value of offered) {
      const text = name === 'kind' ? value.replace('_', ' ') : value;
      select.add(new Option(text || blank, value, false, value === current));
    }
    select.name = name;
    select.setAttribute('aria-label', LABELS[name] ?? name);
    select.addEventListener('change', () => {
      recipe[name] = name === 'top' ? Number(select.value) : select.value;
      if (name !== 'kind' || !ALIKE.includes(current) || !ALIKE.includes(select.value)) {
        recipe.title = ''; // It described other figures.
      }
      if (name === 'x') {
        Object.assign(recipe, { period: '', top: 0, other: '' });
      }
      onChange(recipe, name);
    });
    return element('label', '', LABELS[name] ?? name, select);
  });
}

/** Selecting by typed ranges and listed values, which needs no mouse. */
export function selectors(
  plan: IPlan,
  onChange: (selected: Selected) => void
): HTMLElement[] {
  const selected: Selected = {};
  return plan.fields.map(({ name, title, values, range = [], isDate }) => {
    if (values) {
      const list = element('select');
      list.append(...values.map(value => new Option(String(value))));
      Object.assign(list, { multiple: true, size: Math.min(values.length, 4) });
      list.selectedIndex = -1;
      list.addEventListener('change', () => {
        selected[name] = Array.from(list.selectedOptions, ({ index }) => values[index]);
        onChange(selected);
      });
      return element('label', '', `${title} is`, list);
    }
    const ends: HTMLInputElement[] = ['from', 'to'].map((word, end) => {
      const input = element('input');
      input.placeholder = String(range[end]).replace(' 00:00:00', '');
      input.setAttribute('aria-label', `${title} ${word}`);
      input.addEventListener('input', () => {
        const typed = ends.map(one => one.value.trim());
        selected[name] = typed.some(Boolean) ? typed.map((text, i) => text || range[i]) : [];
        onChange(selected);
      });
      Object.assign(input, isDate ? { size: 10 } : { type: 'number', step: 'any' });
      return input;
    });
    return element('span', 'jp-agent-range', `${title} from`, ends[0]!, 'to', ends[1]!);
  });
}
