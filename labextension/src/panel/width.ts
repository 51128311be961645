import { SplitPanel, type SplitLayout, type Widget } from '@lumino/widgets';

const USEFUL_WIDTH = 420;
const MOST_OF_WINDOW = 0.35;
// A little over what JupyterLab and Notebook 7 give a new sidebar.
const NARROW_WIDTH = 300;

/** Widens the sidebar that holds `widget`, if it is narrow. */
export function widenSidebar(widget: Widget): void {
  let sidebar = widget;
  while (sidebar.parent && !(sidebar.parent instanceof SplitPanel)) {
    sidebar = sidebar.parent;
  }
  const split = sidebar.parent;
  const width = widget.node.offsetWidth;
  const more = Math.min(USEFUL_WIDTH, window.innerWidth * MOST_OF_WINDOW) - width;
  if (!split || !width || width > NARROW_WIDTH || more <= 0) {
    return;
  }
  const index = split.widgets.indexOf(sidebar);
  const isOnLeft = index === 0;
  const handle = isOnLeft ? 0 : index - 1;
  const position = (split.handles[handle]?.offsetLeft ?? 0) + (isOnLeft ? more : -more);
  (split.layout as SplitLayout).moveHandle(handle, position);
}
