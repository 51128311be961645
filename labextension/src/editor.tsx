/** JupyterLab's own editor, for React. The text lives in a model, so no redraw moves the caret. */
import { type Extension, Prec } from '@codemirror/state';
import { EditorView, type KeyBinding, keymap } from '@codemirror/view';
import { CodeEditor, type IEditorServices } from '@jupyterlab/codeeditor';
import React, { useLayoutEffect, useRef } from 'react';

// Whatever the user has chosen for cells.
const CONFIG = { lineNumbers: false, lineWrap: true, codeFolding: false, rulers: [] };
const PROSE_CONFIG = { ...CONFIG, autoClosingBrackets: false, matchBrackets: false };
const PROSE = 'text/plain';

let services: IEditorServices;

/** Called once, as the first plugin starts. */
export function setEditorServices(given: IEditorServices): void {
  services = given;
}

export function textModel(text: string, isCode = false): CodeEditor.IModel {
  const model = new CodeEditor.Model({ mimeType: isCode ? 'text/x-python' : PROSE });
  model.sharedModel.setSource(text);
  model.sharedModel.clearUndoHistory();
  return model;
}

/** The props are read once for each model. */
export function Editor(props: {
  model: CodeEditor.IModel;
  label: string;
  readOnly?: boolean;
  extensions?: Extension[];
  onReady?: (view: EditorView) => void;
}): React.JSX.Element {
  const { model } = props;
  const host = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const node = host.current!;
    const isProse = model.mimeType === PROSE;
    node.classList.toggle('jp-mod-prose', isProse);
    const editor = services.factoryService.newInlineEditor({
      host: node,
      model,
      config: { ...(isProse ? PROSE_CONFIG : CONFIG), readOnly: !!props.readOnly },
      extensions: [
        Prec.highest(EditorView.contentAttributes.of({ 'aria-label': props.label })),
        props.readOnly ? [] : undoKeys(model),
        props.extensions ?? []
      ]
    });
    // Tab moves the focus, or the keyboard could never leave.
    const keys = editor.getOption('keymap') as KeyBinding[];
    editor.setOption('keymap', keys.filter(binding => binding.key !== 'Tab'));
    props.onReady?.(EditorView.findFromDOM(node)!);
    return () => editor.dispose();
  }, [model]);
  return <div ref={host} className="jp-agent-editor" />;
}

/** JupyterLab binds these keys only in its documents. */
function undoKeys({ sharedModel }: CodeEditor.IModel): Extension {
  const bind = (key: string, action: 'undo' | 'redo'): KeyBinding => ({
    key,
    stopPropagation: true,
    run: () => {
      sharedModel[action]();
      return true;
    }
  });
  return keymap.of([bind('Mod-z', 'undo'), bind('Mod-Shift-z', 'redo'), bind('Mod-y', 'redo')]);
}
