import { Dialog, Notification, showDialog } from '@jupyterlab/apputils';
import type { IDocumentManager } from '@jupyterlab/docmanager';
import type { NotebookPanel } from '@jupyterlab/notebook';
import { HTMLSelect, ReactWidget } from '@jupyterlab/ui-components';
import { UUID } from '@lumino/coreutils';
import React from 'react';

import { callServer, messageOf, ServerError } from './server';
import { trans } from './words';

interface IChoices {
  format: string;
  report: boolean;
  prune: boolean;
  verify: boolean;
}

interface IExported {
  path: string;
  ok: boolean;
  text: string;
}

interface IApproval {
  question?: number;
  text?: string;
}

const POLL_MS = 500;
/** These are code, so they can't be a report. */
const CODE_FORMATS = ['ipynb', 'py'];

class Form extends ReactWidget {
  getValue(): IChoices {
    return this.choices;
  }

  protected render(): React.JSX.Element {
    const { choices } = this;
    const box = (name: 'report' | 'prune' | 'verify', label: string) => (
      <label>
        <input
          type="checkbox"
          defaultChecked={choices[name]}
          onChange={event => this.choose({ [name]: event.target.checked })}
        />
        {label}
      </label>
    );
    const formats = [
      { value: 'ipynb', label: trans.__('Notebook that needs no agent (.ipynb)') },
      { value: 'html', label: trans.__('Web page (.html)') },
      { value: 'py', label: trans.__('Script (.py)') },
      { value: 'md', label: trans.__('Markdown (.md)') },
      { value: 'pdf', label: trans.__('PDF (.pdf)') },
      { value: 'docx', label: trans.__('Word (.docx)') },
      { value: 'pptx', label: trans.__('PowerPoint (.pptx)') }
    ];
    return (
      <div className="jp-agent-export">
        <HTMLSelect
          // Made anew when its options change. It can't be controlled, as `update` is late.
          key={String(choices.report)}
          aria-label={trans.__('Format')}
          defaultValue={choices.format}
          onChange={event => this.choose({ format: event.target.value })}
          options={formats.filter(({ value }) => !choices.report || !CODE_FORMATS.includes(value))}
        />
        {box('report', trans.__('A report to send: findings and charts, with no code'))}
        {!choices.report && box('prune', trans.__('Leave out exploration and dead ends'))}
        {box('verify', trans.__('Prove that it runs again, in a fresh kernel'))}
      </div>
    );
  }

  private choose(changes: Partial<IChoices>): void {
    const choices = Object.assign(this.choices, changes);
    if (choices.report && CODE_FORMATS.includes(choices.format)) {
      choices.format = 'docx';
    }
    this.update();
  }

  private readonly choices = { format: 'ipynb', report: false, prune: false, verify: true };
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
    // JupyterLab has no viewer for these.
    const isForOffice = ['docx', 'pptx'].includes(value.format);
    if (done && (await report(done, isForOffice ? trans.__('Download') : trans.__('Open')))) {
      if (isForOffice) {
        await download(done.path, documents);
      } else {
        documents?.openOrReveal(done.path);
      }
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

async function download(path: string, documents: IDocumentManager | null): Promise<void> {
  if (documents) {
    const link = document.createElement('a');
    link.href = await documents.services.contents.getDownloadUrl(path);
    link.download = '';
    link.click();
  }
}

async function exportFile(request: object): Promise<IExported | null> {
  try {
    return await sendExport(request);
  } catch (error) {
    if (!(error instanceof ServerError && error.status === 409)) {
      throw error;
    }
    const { button } = await showDialog({
      title: trans.__('Replace this file?'),
      body: error.message,
      buttons: [Dialog.cancelButton(), Dialog.warnButton({ label: trans.__('Replace') })]
    });
    return button.accept ? sendExport({ ...request, overwrite: true }) : null;
  }
}

/** Until the export ends, shows each approval that verifying needs. */
async function sendExport(request: object): Promise<IExported> {
  const id = UUID.uuid4();
  const route = `export/${id}/question`;
  const exported = callServer<IExported>('POST', 'export', { ...request, id });
  const ended = exported.then(
    () => true,
    () => true
  );
  const pause = () => new Promise<false>(resolve => setTimeout(resolve, POLL_MS, false));
  while (!(await Promise.race([ended, pause()]))) {
    // The export's own reply reports a server that is gone, and an answer that came too late.
    const approval = await callServer<IApproval>('GET', route).catch(() => null);
    if (approval?.text) {
      const allow = await askApproval(approval.text, ended);
      await callServer('POST', route, { question: approval.question, allow }).catch(() => null);
    }
  }
  return exported;
}

async function askApproval(text: string, ended: Promise<unknown>): Promise<boolean> {
  const dialog = new Dialog({
    title: trans.__('Verifying needs your approval'),
    body: text,
    buttons: [
      Dialog.cancelButton({ label: trans.__('Skip this cell') }),
      Dialog.warnButton({ label: trans.__('Allow') })
    ],
    // The dialog opens by itself, so a stray Enter must not allow anything.
    defaultButton: 0
  });
  void ended.then(() => dialog.reject());
  return (await dialog.launch()).button.accept;
}

/** Resolves to whether the user wants the file. */
async function report(done: IExported, label: string): Promise<boolean> {
  const { button } = await showDialog({
    title: done.ok ? trans.__('Exported') : trans.__('Exported, but not proven'),
    body: <pre className="jp-agent-code">{done.text}</pre>,
    buttons: [
      Dialog.cancelButton({ label: trans.__('Close') }),
      Dialog.okButton({ label })
    ]
  });
  return button.accept;
}
