import type { PartialJSONObject } from '@lumino/coreutils';

import { element } from '../elements';

export type Recipe = Record<string, string | number>;

/** What the kernel says of a chart that the chart tool made. */
export interface IPlan {
  recipe: Recipe;
  choices: Record<string, string[]>;
  /** What the data decided, where the recipe is silent. */
  decided: Record<string, string>;
  code: string;
  stored: PartialJSONObject & { hash: string };
  dates: string[];
  facet: string;
}

const LABELS: Record<string, string> = {
  kind: 'Kind',
  x: 'X',
  y: 'Y',
  color: 'Colour',
  facet: 'Panels',
  agg: 'Aggregate',
  period: 'Period'
};

/** A list for each of the recipe's choices. */
export function pickers(
  plan: IPlan,
  onChange: (recipe: Recipe, name: string) => void
): HTMLElement[] {
  const recipe = { ...plan.recipe };
  return Object.entries(plan.choices).map(([name, values]) => {
    const current = String(recipe[name]);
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
      recipe[name] = select.value;
      if (name !== 'kind') {
        recipe.title = ''; // It described other figures.
      }
      if (name === 'x') {
        Object.assign(recipe, { period: '', top: 0 });
      }
      onChange(recipe, name);
    });
    return element('label', '', LABELS[name] ?? name, select);
  });
}
