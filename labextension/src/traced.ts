// The twin of tracing/staleness.py, which describes the entries. Both are tested against
// tests/fixtures/tracing.json.

const NUMBER =
  /(?<![\w.])(?:-[$€£]?)?(?:\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?/g;

/** The claims traced to this cell that its outputs now lack. Malformed entries are skipped. */
export function noLongerShown(stored: unknown, cellId: string, outputText: string): string[] {
  const entries = (Array.isArray(stored) ? stored : []) as (Record<string, unknown> | null)[];
  const output = outputText.replace(/\x1b\[[0-9;]*m/g, '');
  const found = output.replaceAll('−', '-').match(NUMBER) ?? [];
  const numbers = found.map(text => Number(text.replace(/[$€£,]/g, '')));
  const gone = new Set<string>();
  for (const entry of entries) {
    const { text, cell, shown, low, high, ignore = 0 } = entry ?? {};
    if (cell !== cellId || typeof text !== 'string') {
      continue;
    }
    if (typeof shown === 'string') {
      if (!output.includes(shown)) {
        gone.add(text);
      }
    } else if (typeof low === 'number' && typeof high === 'number' && typeof ignore === 'number') {
      if (numbers.filter(number => low <= number && number <= high).length <= ignore) {
        gone.add(text);
      }
    }
  }
  return [...gone];
}
