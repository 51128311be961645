import { Dialog, Notification, showDialog } from '@jupyterlab/apputils';
import type { IDocumentManager } from '@jupyterlab/docmanager';
import type { NotebookPanel } from '@jupyterlab/notebook';
import { HTMLSelect, ReactWidget } from '@jupyterlab/ui-components';
import React from 'react';

import { callServer, messageOf, ServerError } from './server';
import { trans } from './words';

interface IChoices {
  format: string;
  prune: boolean;
  verify: boolean;
}

interface IExported {
  path: string;
  ok: boolean;
  text: string;
}

class Form extends ReactWidget {
  getValue(): IChoices {
    return this.choices;
  }

  protected render(): React.JSX.Element {
    const { choices } = this;
    const box = (name: 'prune' | 'verify', label: string) => (
      <label>
        <input
          type="checkbox"
          defaultChecked={choices[name]}
          onChange={event => (choices[name] = event.target.checked)}
        />
        {label}
      </label>
    );
    return (
      <div className="jp-agent-export">
        <HTMLSelect
          aria-label={trans.__('Format')}
          defaultValue={choices.format}
          onChange={event => (choices.format = event.target.value)}
          options={[
            { value: 'ipynb', label: trans.__('Notebook that needs no agent (.ipynb)') },
            { value: 'html', label: trans.__('Web page (.html)') },
            { value: 'py', label: trans.__('Script (.py)') },
            { value: 'md', label: trans.__('Markdown (.md)') },
            { value: 'pdf', label: trans.__('PDF (.pdf)') }
          ]}
        />
        {box('prune', trans.__('Leave out exploration and dead ends'))}
        {box('verify', trans.__('Prove that it runs again, in a fresh kernel'))}
      </div>
    );
  }

  private readonly choices = { format: 'ipynb', prune: false, verify: true };
}

export async function exportNotebook(
  panel: NotebookPanel,
  documents: IDocumentManager | null
): Promise<void> {
  const { value, button } = await showDialog<IChoices>({
    title: trans.__('Export %1', panel.title.label),
    body: new Form(),
    buttons: [Dialog.cancelButton(), Dialog.okButton({ label: trans.__('Export') })]
  });
  if (!button.accept || !value) {
    return;
  }
  const busy = Notification.emit(trans.__('Exporting…'), 'in-progress', { autoClose: false });
  try {
    await panel.context.save();
    const done = await exportFile({ ...value, path: panel.context.path });
    Notification.dismiss(busy);
    if (done && (await report(done))) {
      documents?.openOrReveal(done.path);
    }
  } catch (error) {
    Notification.dismiss(busy);
    await showDialog({
      title: trans.__('Nothing was exported'),
      body: messageOf(error),
      buttons: [Dialog.okButton()]
    });
  }
}

async function exportFile(request: object): Promise<IExported | null> {
  try {
    return await callServer<IExported>('POST', 'export', request);
  } catch (error) {
    if (!(error instanceof ServerError && error.status === 409)) {
      throw error;
    }
    const { button } = await showDialog({
      title: trans.__('Replace this file?'),
      body: error.message,
      buttons: [Dialog.cancelButton(), Dialog.warnButton({ label: trans.__('Replace') })]
    });
    return button.accept
      ? callServer<IExported>('POST', 'export', { ...request, overwrite: true })
      : null;
  }
}

/** Resolves to whether the user wants the file opened. */
async function report(done: IExported): Promise<boolean> {
  const { button } = await showDialog({
    title: done.ok ? trans.__('Exported') : trans.__('Exported, but not proven'),
    body: <pre className="jp-agent-code">{done.text}</pre>,
    buttons: [
      Dialog.cancelButton({ label: trans.__('Close') }),
      Dialog.okButton({ label: trans.__('Open') })
    ]
  });
  return button.accept;
}
