import type { IDocumentManager } from '@jupyterlab/docmanager';

import type { NotebookContext } from './link';

/**
 * Returns a function that brings the next autosave forward, so that a page which is reloaded
 * finds the user's cells and the run's. If that save fails, as it does when a reload cuts it
 * short, the function waits for one that succeeds.
 *
 * From then on the document's saves and renames take turns. JupyterLab lets them overlap, and
 * then asks the user what to do about a file that "changed on disk", or reports one as missing.
 */
export function earlyAutosave(
  context: NotebookContext,
  documents: IDocumentManager | null
): () => Promise<void> {
  let last: Promise<void> = Promise.resolve();
  const inTurn = (work: () => Promise<void>) => (last = last.then(work, work));
  const save = context.save.bind(context);
  const rename = context.rename.bind(context);
  context.save = () => inTurn(save);
  context.rename = name => inTurn(() => rename(name));
  return async () => {
    if (documents?.autosave && context.contentsModel?.writable) {
      await context.save().catch(() => nextSave(context));
    }
  };
}

function nextSave(context: NotebookContext): Promise<void> {
  return new Promise(resolve => {
    const onState = (_: unknown, state: string) => {
      if (state === 'completed') {
        context.saveState.disconnect(onState);
        resolve();
      }
    };
    context.saveState.connect(onState);
  });
}
