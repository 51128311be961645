/** Colours a unified diff in an editor: its lines, and the part of a line that changed. */
import type { Extension, Range, Text } from '@codemirror/state';
import { Decoration, type DecorationSet, EditorView } from '@codemirror/view';

const ADDED = Decoration.line({ class: 'jp-agent-added' });
const REMOVED = Decoration.line({ class: 'jp-agent-removed' });
const CHANGED = Decoration.mark({ class: 'jp-agent-changed' });

interface ILine {
  /** Where the text after the sign starts. */
  from: number;
  text: string;
}

/** @param prefix - What stands before each line's sign, as `# ` does in a commented diff. */
export function diffColours(prefix = ''): Extension {
  return EditorView.decorations.compute(['doc'], ({ doc }) => decorate(doc, prefix));
}

function decorate(doc: Text, prefix: string): DecorationSet {
  const ranges: Range<Decoration>[] = [];
  let removed: ILine[] = [];
  for (let number = 1; number <= doc.lines; number++) {
    const { from, text } = doc.line(number);
    const line = { from: from + prefix.length + 1, text: text.slice(prefix.length + 1) };
    if (text.startsWith(`${prefix}-`)) {
      ranges.push(REMOVED.range(from));
      removed.push(line);
    } else if (text.startsWith(`${prefix}+`)) {
      const before = removed.shift();
      ranges.push(ADDED.range(from), ...(before ? changedWords(before, line) : []));
    } else {
      removed = [];
    }
  }
  return Decoration.set(ranges, true);
}

/** What lies between the words that both lines start with and those that both end with. */
function changedWords(before: ILine, after: ILine): Range<Decoration>[] {
  const wordsOf = (line: ILine) => line.text.match(/\w+|\W/gu) ?? [];
  const first: string[] = wordsOf(before);
  const second: string[] = wordsOf(after);
  let head = 0;
  let tail = 0;
  while (first.length && first[0] === second[0]) {
    head += first.shift()!.length;
    second.shift();
  }
  while (first.length && first.at(-1) === second.at(-1)) {
    tail += first.pop()!.length;
    second.pop();
  }
  return [before, after]
    .filter(({ text }) => head + tail > 0 && head + tail < text.length)
    .map(({ from, text }) => CHANGED.range(from + head, from + text.length - tail));
}
