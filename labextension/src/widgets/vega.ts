/** Drawing a chart. This chunk has Vega, and loads with a page's first chart. */
import { type Item, parse, View } from 'vega';
import { compile, type Config, type TopLevelSpec } from 'vega-lite';

import { element } from '../elements';

export function draw(spec: string, parent: HTMLElement, tip: HTMLElement): View {
  const chart = JSON.parse(spec) as TopLevelSpec;
  const hasOwnColors = !!(chart.background ?? chart.config?.background);
  const config = hasOwnColors ? {} : theme(parent);
  return new View(parse(compile(chart, { config }).spec), {
    container: parent,
    renderer: 'svg',
    hover: true,
    tooltip: (_, event: MouseEvent, __: Item, value: unknown) =>
      showTip(tip, event, value)
  });
}

function theme(node: HTMLElement): Config {
  const style = getComputedStyle(node.isConnected ? node : document.body);
  const color = (name: string) => style.getPropertyValue(`--jp-${name}`).trim();
  const text = color('ui-font-color1');
  const labels = { labelColor: text, titleColor: text };
  const line = color('border-color0');
  return {
    background: color('layout-color0'),
    title: { color: text, subtitleColor: text },
    axis: {
      ...labels,
      domainColor: line,
      tickColor: line,
      gridColor: color('border-color2')
    },
    legend: labels,
    header: labels,
    view: { stroke: color('border-color2') },
    rule: { color: text },
    text: { color: text },
    selection: { interval: { mark: { fill: 'gray', fillOpacity: 0.25, stroke: line } } }
  };
}

/** Not vega-tooltip, which would load a column named "image" as one. */
function showTip(tip: HTMLElement, event: MouseEvent, value: unknown): void {
  if (value === null || value === undefined || value === '') {
    tip.remove();
    return;
  }
  const pairs: [string, unknown][] =
    typeof value === 'object' ? Object.entries(value) : [['', value]];
  const rows = pairs.map(([name, text]) =>
    element('tr', '', element('th', '', name), element('td', '', String(text)))
  );
  tip.replaceChildren(element('table', '', ...rows));
  document.body.append(tip);
  const left = Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 4);
  const below = event.clientY + 12 + tip.offsetHeight < innerHeight;
  tip.style.left = `${left}px`;
  tip.style.top = `${event.clientY + (below ? 12 : -12 - tip.offsetHeight)}px`;
}
