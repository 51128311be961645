// The twin of tracing/staleness.py, which describes the entries. Both are tested against
// tests/fixtures/tracing.json.

const NUMBER =
  /(?<![\w.])(?:-[$€£]?)?(?:\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?/g;

function numbersIn(text: string): number[] {
  const found = text.replaceAll('−', '-').match(NUMBER) ?? [];
  return found.map(number => Number(number.replace(/[$€£,]/g, '')));
}

/** The claims traced to this cell that its outputs now lack. Malformed entries are skipped. */
export function noLongerShown(stored: unknown, cellId: string, outputText: string): string[] {
  const entries = (Array.isArray(stored) ? stored : []) as (Record<string, unknown> | null)[];
  const output = outputText.replace(/\x1b\[[0-9;]*m/g, '');
  const numbers = numbersIn(output);
  const gone = new Set<string>();
  for (const entry of entries) {
    const { text, cell, shown, low, high, ignore = 0, after, skip } = entry ?? {};
    if (cell !== cellId || typeof text !== 'string') {
      continue;
    }
    if (typeof shown === 'string') {
      if (!output.includes(shown)) {
        gone.add(text);
      }
    } else if (typeof low === 'number' && typeof high === 'number' && typeof ignore === 'number') {
      const fits = (number?: number) => number !== undefined && low <= number && number <= high;
      const isThere =
        typeof after === 'string' && typeof skip === 'number' && skip >= 0
          ? output
              .split('\n')
              .filter(line => line.includes(after))
              .some(line => fits(numbersIn(line.slice(line.indexOf(after) + after.length))[skip]))
          : numbers.filter(fits).length > ignore;
      if (!isThere) {
        gone.add(text);
      }
    }
  }
  return [...gone];
}
