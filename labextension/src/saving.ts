import type { IDocumentManager } from '@jupyterlab/docmanager';

import type { NotebookContext } from './link';

/**
 * Returns a function that brings the next autosave forward, so that a page which is reloaded
 * finds the user's cells and the run's.
 *
 * From then on the document's saves take turns. JupyterLab lets them overlap, and the second
 * one then asks the user what to do about a file that "changed on disk".
 */
export function earlyAutosave(
  context: NotebookContext,
  documents: IDocumentManager | null
): () => Promise<void> {
  const save = context.save.bind(context);
  let last: Promise<void> = Promise.resolve();
  context.save = () => (last = last.then(save, save));
  return async () => {
    if (documents?.autosave && context.contentsModel?.writable) {
      await context.save().catch(console.warn);
    }
  };
}
