/** Drawing a chart. This chunk has Vega, and loads with a page's first chart. */
import { type Item, type Mark, parse, View } from 'vega';
import { compile, type Config, type TopLevelSpec } from 'vega-lite';

import { element } from '../elements';

/** A chart that fills its container stays within these, and scrolls below the least. */
const [MIN_WIDTH, MAX_WIDTH] = [340, 1000];

export function draw(spec: string, parent: HTMLElement, tip: HTMLElement): View {
  const chart = JSON.parse(spec) as TopLevelSpec;
  if (isFluid(chart)) {
    // Vega-Lite's own "container" follows only the window, and not a panel that is dragged.
    const autosize = { type: 'fit-x', contains: 'padding' };
    Object.assign(chart, { width: fitted(parent.clientWidth), autosize });
  }
  const hasOwnColors = !!(chart.background ?? chart.config?.background);
  const config = hasOwnColors ? {} : theme(parent);
  const compiled = compile(chart, { config }).spec;
  hideBrushFromReaders(compiled.marks);
  return new View(parse(compiled), {
    container: parent,
    renderer: 'svg',
    hover: true,
    tooltip: (_, event: MouseEvent, __: Item, value: unknown) =>
      showTip(tip, event, value)
  });
}

export async function resize(view: View, spec: string, width: number): Promise<void> {
  if (isFluid(JSON.parse(spec) as TopLevelSpec)) {
    await view.width(fitted(width)).resize().runAsync();
  }
}

/** A screen reader would announce the brush's rectangles as pictures with no text. */
function hideBrushFromReaders(marks: Mark[] = []): void {
  for (const mark of marks) {
    if (mark.type === 'group') {
      hideBrushFromReaders(mark.marks);
    } else if (/_brush(_bg)?$/.test(mark.name ?? '')) {
      mark.aria = false;
    }
  }
}

function isFluid(chart: TopLevelSpec): boolean {
  return 'width' in chart && chart.width === 'container';
}

function fitted(width: number): number {
  return Math.max(MIN_WIDTH, Math.min(width, MAX_WIDTH));
}

function theme(node: HTMLElement): Config {
  const style = getComputedStyle(node.isConnected ? node : document.body);
  const color = (name: string) => style.getPropertyValue(`--jp-${name}`).trim();
  const text = color('ui-font-color1');
  const quiet = color('ui-font-color2');
  const labels = {
    labelColor: text,
    labelFontSize: 11,
    titleColor: quiet,
    titleFontWeight: 'normal',
    titleFontSize: 12
  } as const;
  const line = color('border-color0');
  return {
    background: color('layout-color0'),
    font: color('ui-font-family'),
    title: { color: text, fontSize: 15, fontWeight: 600, subtitleColor: quiet, offset: 12 },
    axis: {
      ...labels,
      titlePadding: 8,
      domainColor: line,
      tickColor: line,
      gridColor: color('border-color2'),
      gridOpacity: 0.6
    },
    axisBand: { ticks: false, labelPadding: 6 },
    legend: labels,
    header: labels,
    view: { stroke: null },
    scale: { barBandPaddingInner: 0.2 },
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
