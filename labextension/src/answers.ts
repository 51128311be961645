/** An answer's marks, on the page and on the clipboard. See `jupyter_agent/notebook/tracing/markdown.py`. */
import { Clipboard } from '@jupyterlab/apputils';
import type { ICellModel } from '@jupyterlab/cells';

import { trans } from './words';

const UNTRACED = '(not traced to code)';
const TRACED_LINK = /\[((?:[^[\]\n]|\[[^[\]\n]*\])+)\]\(#cell-id=[^()\s]*\)/g;
const COPIED_MS = 1500;

/** The stored mark is a bare `sup`, which CSS can't tell from an exponent. */
export function highlightUntraced(answer: HTMLElement): void {
  answer.querySelectorAll('sup').forEach(mark => {
    if (mark.textContent?.trim() === UNTRACED) {
      mark.className = 'jp-agent-untraced';
      mark.title = trans.__('No output shows this number. Check it before you use it.');
    }
  });
}

/** As Markdown, without the links, which lead nowhere outside the notebook. Warnings stay. */
export function copyAnswer(answer: ICellModel, button: HTMLElement): void {
  const text = answer.sharedModel
    .getSource()
    .replace(TRACED_LINK, '$1')
    .replaceAll(`<sup> ${UNTRACED}</sup>`, ` ${UNTRACED}`)
    .replaceAll('\u2060', '');
  Clipboard.copyToSystem(text);
  button.textContent = trans.__('Copied');
  setTimeout(() => (button.textContent = trans.__('Copy')), COPIED_MS);
}
