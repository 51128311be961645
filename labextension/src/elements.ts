/** Making DOM nodes. Strings become text nodes, so nothing here parses HTML. */

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className = '',
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  if (className) {
    made.className = className;
  }
  made.append(...children);
  return made;
}

export function button(
  label: string,
  onClick: () => unknown,
  hint = ''
): HTMLButtonElement {
  const made = element('button', 'jp-agent-button', label);
  made.title = hint;
  made.addEventListener('click', onClick);
  return made;
}
